#pragma once

#include "runtime/graph/op.h"
#include "runtime/kernels/vector/kinds.h"

namespace tenon {

struct Unary {
  UnaryKind kind = UnaryKind::kAbs;
  double alpha = 0;
  double beta = 0;
};
OpPtr MakeOp(Unary attributes);

}  // namespace tenon
