#pragma once

#include <vector>

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/product.h"
#include "runtime/ops/window.h"

namespace tenon {

// Operands as for Conv, weights [O, kernel..., C / groups] included: input cell i adds through
// kernel cell k to output cell i * stride + k * dilation - pad_before.
//
// Optional input 5 gives the output's spatial sizes. With an auto_pad they decide the padding (and
// default to size * stride); without, they only move the output's far edge.
struct ConvTranspose {
  Window window;
  std::vector<int64_t> output_padding;
  int64_t groups = 1;
  Clamp clamp;
  Arithmetic arithmetic;
};
OpPtr MakeOp(ConvTranspose attributes);

}  // namespace tenon
