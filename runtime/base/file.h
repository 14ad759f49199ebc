#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "runtime/base/buffer.h"

namespace tenon {

// The whole of a file or a pipe. An error gives the cause alone: the caller knows which name is
// safe to show.
absl::StatusOr<Buffer> ReadFile(const std::string& path);

}  // namespace tenon
