// Text from files and clients, made safe to pass on.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tenon {

// With U+FFFD for whatever is not UTF-8, which protobuf strings and Prometheus labels must be.
std::string ValidUtf8(absl::string_view text);

// Valid UTF-8, and short enough for the 8 KiB of metadata that gRPC clients accept.
std::string Abridge(absl::string_view text);

// In quotes, with control characters escaped.
std::string JsonString(absl::string_view text);

// A file's text without its byte-order mark, and with every line ended by LF. Refuses UTF-16.
absl::StatusOr<std::string> ReadText(const std::string& path);
// Its lines, without the space around them.
absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path);

// "host:port", with an IPv6 address in brackets.
std::string HostAndPort(absl::string_view host, int port);

}  // namespace tenon
