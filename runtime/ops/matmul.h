#pragma once

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/product.h"

namespace tenon {

// NumPy's matmul of a and b, vectors and broadcast batch axes included, plus an optional bias with
// one value for each column. The flags swap an operand's last two axes first.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  Clamp clamp;
  Arithmetic arithmetic;
};
OpPtr MakeOp(MatMul attributes);

}  // namespace tenon
