#pragma once

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/product.h"
#include "runtime/ops/window.h"

namespace tenon {

// Channels-last, over 1 to 3 spatial axes: x [N, spatial..., C], weights [O, kernel..., C / groups]
// and an optional bias [O] give [N, spatial..., O]. A depthwise convolution has groups = C.
struct Conv {
  Window window;
  int64_t groups = 1;
  Clamp clamp;
  Arithmetic arithmetic;
};
OpPtr MakeOp(Conv attributes);

}  // namespace tenon
