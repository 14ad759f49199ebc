#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, scale?, bias?): (x - mean) / sqrt(variance + epsilon) * scale + bias, over the axes from
// `first_axis` on. Scale and bias broadcast to x. Without `center`, the mean is taken as 0 (RMS).
struct Normalize {
  int64_t first_axis = -1;
  float epsilon = 1e-5F;
  bool center = true;
};
OpPtr MakeOp(Normalize attributes);

}  // namespace tenon
