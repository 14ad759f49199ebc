#pragma once

#include <optional>

#include "runtime/graph/op.h"
#include "runtime/kernels/vector/kinds.h"
#include "runtime/ops/attributes.h"

namespace tenon {

struct BinaryQuantization {
  Affine a;
  Affine b;
  Affine output;
};

// Two operands of one type, broadcast as in NumPy. Integer arithmetic wraps around.
struct Binary {
  BinaryKind kind = BinaryKind::kAdd;
  Clamp clamp;  // For float32 and quantised results.
  // For kAdd, kSub and kMul on codes.
  std::optional<BinaryQuantization> quantization;
};
OpPtr MakeOp(Binary attributes);

}  // namespace tenon
