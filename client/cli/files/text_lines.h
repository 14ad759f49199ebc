#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/buffer.h"

namespace tenon::cli {

absl::string_view AsText(const Buffer& bytes);

// Whether the file starts with UTF-16's byte-order mark, as Windows programs write it.
bool IsUtf16(absl::string_view file);

// A text file as UTF-8, with no byte-order mark and with "\n" for each line break.
absl::StatusOr<std::string> DecodeText(absl::string_view file);

// One label for each line.
absl::StatusOr<std::vector<std::string>> ReadLabels(const std::string& path);

}  // namespace tenon::cli
