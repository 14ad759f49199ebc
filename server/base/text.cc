#include "server/base/text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"

namespace tenon {

std::string ValidUtf8(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return std::string(text);
  return nlohmann::json::parse(JsonString(text)).get<std::string>();
}

std::string Abridge(absl::string_view text) {
  constexpr size_t kLongest = 2000;  // gRPC may send three bytes for one.
  const std::string valid = ValidUtf8(text.substr(0, kLongest + 1));
  return valid.size() <= kLongest ? valid : ValidUtf8(valid.substr(0, kLongest)) + "...";
}

std::string JsonString(absl::string_view text) {
  return nlohmann::json(std::string(text))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  TENON_ASSIGN_OR_RETURN(const Buffer file, ReadFile(path));
  const absl::string_view text(file.as<const char>(), file.size());
  if (absl::StrContains(text, '\0')) return Invalid("the file is UTF-16 or binary, not UTF-8 text");
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path) {
  TENON_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::string HostAndPort(absl::string_view host, int port) {
  const bool bare_ipv6 = absl::StrContains(host, ':') && !absl::StartsWith(host, "[");
  return bare_ipv6 ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

}  // namespace tenon
