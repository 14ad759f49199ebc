#include "client/cli/console/suggest.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tenon::cli {
namespace {

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

// The closest name that is a few slips away, or that holds or is held by the one typed.
const std::string* NearestName(absl::string_view name, std::span<const std::string> known) {
  const std::string typed = absl::AsciiStrToLower(name);
  const std::string* nearest = nullptr;
  size_t least = SIZE_MAX;
  for (const std::string& candidate : known) {
    const std::string lower = absl::AsciiStrToLower(candidate);
    const size_t distance = EditDistance(typed, lower);
    const bool nested = std::min(typed.size(), lower.size()) >= 3 &&
                        (absl::StrContains(lower, typed) || absl::StrContains(typed, lower));
    if (distance < least && (nested || distance <= (typed.size() + 2) / 3)) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest;
}

}  // namespace

absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         std::span<const std::string> known) {
  constexpr size_t kMostListed = 10;
  std::string message = absl::StrCat("there is no ", kind, " '", name, "'");
  if (const std::string* nearest = NearestName(name, known)) {
    absl::StrAppend(&message, "; did you mean '", *nearest, "'?");
  } else if (!known.empty()) {
    absl::StrAppend(&message, "; the ", kind, "s are '",
                    absl::StrJoin(known.first(std::min(known.size(), kMostListed)), "', '"), "'",
                    known.size() > kMostListed ? ", ..." : "");
  }
  return absl::NotFoundError(message);
}

}  // namespace tenon::cli
