#pragma once

#include <optional>

#include "runtime/graph/op.h"

namespace tenon {

// Integers wrap around. For bool, kAdd and kMax are "or", and kMul and kMin are "and".
enum class ScatterCombine : uint8_t { kReplace, kAdd, kMul, kMin, kMax };

// (x, indices, updates) gives x with the updates applied in order. With an axis, the indices mean
// what they do for GatherElements; without, what they do for GatherNd. An index out of range is an
// error of the run.
struct Scatter {
  std::optional<int64_t> axis;
  ScatterCombine combine = ScatterCombine::kReplace;
};
OpPtr MakeOp(Scatter attributes);

}  // namespace tenon
