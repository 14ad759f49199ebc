#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, indices) picks along an axis, as NumPy's take does. The first `batch_dims` axes of x and of
// the indices are paired. An index out of range is an error of the run.
struct Gather {
  int64_t axis = 0;
  int64_t batch_dims = 0;
  bool negative_from_end = true;
};
OpPtr MakeOp(Gather attributes);

}  // namespace tenon
