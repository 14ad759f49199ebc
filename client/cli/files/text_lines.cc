#include "client/cli/files/text_lines.h"

#include <iconv.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

absl::StatusOr<std::string> FromUtf16(absl::string_view file) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Unsupported("this system cannot decode UTF-16; save the file as UTF-8");
  }
  std::string text(2 * file.size(), '\0');
  char* from = const_cast<char*>(file.data());
  char* to = text.data();
  size_t unread = file.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0) return Invalid("the file starts as UTF-16 text, but is not");
  text.resize(text.size() - room);
  return text;
}

}  // namespace

absl::string_view AsText(const Buffer& bytes) { return {bytes.as<const char>(), bytes.size()}; }

bool IsUtf16(absl::string_view file) {
  return absl::StartsWith(file, "\xff\xfe") || absl::StartsWith(file, "\xfe\xff");
}

absl::StatusOr<std::string> DecodeText(absl::string_view file) {
  std::string converted;
  if (IsUtf16(file)) {
    TENON_ASSIGN_OR_RETURN(converted, FromUtf16(file));
    file = converted;
  }
  if (absl::StrContains(file, '\0')) return Invalid("it is not UTF-8 text: it holds zero bytes");
  return absl::StrReplaceAll(absl::StripPrefix(file, "\xef\xbb\xbf"),
                             {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::vector<std::string>> ReadLabels(const std::string& path) {
  TENON_ASSIGN_OR_RETURN(const Buffer file, Within(ReadFile(path), path));
  TENON_ASSIGN_OR_RETURN(const std::string text, Within(DecodeText(AsText(file)), path));
  std::vector<std::string> labels = absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n');
  for (std::string& label : labels) absl::StripAsciiWhitespace(&label);
  return labels;
}

}  // namespace tenon::cli
