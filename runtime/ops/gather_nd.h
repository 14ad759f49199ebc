#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, indices) picks the slices of x that the indices' last axis spells out. The first `batch_dims`
// axes of both are paired. An index out of range is an error of the run.
struct GatherNd {
  int64_t batch_dims = 0;
  bool negative_from_end = true;
};
OpPtr MakeOp(GatherNd attributes);

}  // namespace tenon
