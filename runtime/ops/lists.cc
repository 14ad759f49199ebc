#include "runtime/ops/lists.h"

#include <numeric>

#include "runtime/ops/rules.h"

namespace tenon {

absl::StatusOr<std::optional<Dims>> ListOperand(const Fact& fact, absl::string_view what) {
  TENON_RETURN_IF_ERROR(ExpectInteger(fact, what));
  if (fact.rank() > 1) return Invalid(what, " must be a vector, but is ", fact.ToString());
  if (fact.is_concrete() && fact.num_elements() > kMaxSymbolicElements) {
    return Invalid(what, " has ", fact.num_elements(), " entries, too many for a rank of at most ",
                   kMaxRank);
  }
  return fact.Elements();
}

absl::StatusOr<std::optional<std::vector<int>>> AxesOperand(Facts inputs, int index, int rank,
                                                            size_t count) {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  if (inputs.has(index)) {
    TENON_ASSIGN_OR_RETURN(const auto list, ListOperand(inputs[index], "the list of axes"));
    const auto numbers = list ? AsNumbers(*list) : std::nullopt;
    if (!numbers) return std::nullopt;
    axes = *numbers;
  }
  return ResolveAxes(axes, rank);
}

}  // namespace tenon
