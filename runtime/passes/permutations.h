// What the pass that moves transposes needs of permutations.
#pragma once

#include <optional>

#include "runtime/ops/transpose.h"
#include "runtime/passes/rewrite.h"

namespace tenon {

// A value that is `source` transposed by a constant `order`.
struct Transposed {
  ValueId source;
  Permutation order;

  int rank() const { return static_cast<int>(order.size()); }
  // The source's axis that is the value's `axis`, which may be negative.
  int64_t SourceAxis(int64_t axis) const;
};

std::optional<Transposed> AsTransposed(const Rewriter& r, ValueId value);

Permutation Inverse(const Permutation& order);

// Merges with a Transpose that `value` comes from, and adds nothing if the two cancel.
ValueId AddTranspose(Rewriter& r, ValueId value, Permutation order);

// A view of a transposed value as a transposed view, if it only splits axes, adds or drops axes of
// size 1, or merges axes that lie in order in the source; or if it ends a channel shuffle.
std::optional<ValueId> SinkThroughView(Rewriter& r, const Transposed& input, const Dims& result);

}  // namespace tenon
