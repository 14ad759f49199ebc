#include "runtime/import/problems.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace tenon {

void Problems::Add(absl::string_view op, absl::string_view node, const absl::Status& status) {
  if (status.ok()) return;
  if (others_.empty() || absl::IsUnimplemented(status)) code_ = status.code();
  const absl::string_view message = absl::StripPrefix(status.message(), absl::StrCat(op, ": "));
  Occurrence& occurrence = others_[{std::string(op), std::string(message)}];
  if (occurrence.count++ == 0) occurrence.first_node = std::string(node);
}

absl::Status Problems::ToStatus() const {
  std::vector<std::string> names;
  for (const auto& [name, count] : operators_) {
    names.push_back(absl::Utf8SafeCHexEscape(name));
    if (count > 1) absl::StrAppend(&names.back(), " (", count, " nodes)");
  }
  std::vector<std::string> lines;
  if (!names.empty()) lines.push_back("unsupported operators: " + absl::StrJoin(names, ", "));
  for (const auto& [problem, occurrence] : others_) {
    std::string place = absl::Utf8SafeCHexEscape(problem.first);
    if (!occurrence.first_node.empty()) {
      absl::StrAppend(&place, " '", absl::Utf8SafeCHexEscape(occurrence.first_node), "'");
    }
    if (occurrence.count > 1) absl::StrAppend(&place, " and ", occurrence.count - 1, " more");
    lines.push_back(absl::StrCat(place, place.empty() ? "" : ": ", problem.second));
  }
  return {names.empty() ? code_ : absl::StatusCode::kUnimplemented, absl::StrJoin(lines, "; ")};
}

}  // namespace tenon
