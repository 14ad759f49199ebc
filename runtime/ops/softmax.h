#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// Of beta * x along one axis.
struct Softmax {
  int64_t axis = -1;
  float beta = 1;
  bool logarithm = false;
};
OpPtr MakeOp(Softmax attributes);

}  // namespace tenon
