// Reads the operands that are lists of integers: shapes, axes, bounds and counts.
#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/op.h"

namespace tenon {

// The entries, some perhaps unknown; nothing while even their number is unknown. A scalar counts
// as a list of one. `what` names the operand in an error.
absl::StatusOr<std::optional<Dims>> ListOperand(const Fact& fact, absl::string_view what);

// The axes of optional input `index` within `rank`, which default to the first `count`. Nothing
// while they are unknown.
absl::StatusOr<std::optional<std::vector<int>>> AxesOperand(Facts inputs, int index, int rank,
                                                            size_t count);

}  // namespace tenon
