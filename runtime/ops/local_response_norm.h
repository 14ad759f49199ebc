#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// x * (bias + alpha * sum of squares) ^ -beta, over nearby channels of the last axis.
struct LocalResponseNorm {
  int64_t channels_before = 0;
  int64_t channels_after = 0;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
};
OpPtr MakeOp(LocalResponseNorm attributes);

}  // namespace tenon
