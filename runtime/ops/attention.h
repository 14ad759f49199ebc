#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (queries, keys, values, mask?) gives softmax(queries x keys + mask) x values, in float32, with
// the shapes of MatMul and Binary. Its kernel never holds more than a few rows of the scores.
struct Attention {
  bool transpose_keys = false;
  // Whether a row of the softmax that is NaN, as where all is masked, counts as zeros.
  bool drops_nan_rows = false;
};
OpPtr MakeOp(Attention attributes);

}  // namespace tenon
