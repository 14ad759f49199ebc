#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, axis): running sums along an axis. Integers wrap around.
struct CumSum {
  bool exclusive = false;  // Whether each sum leaves its own element out.
  bool reverse = false;
};
OpPtr MakeOp(CumSum attributes);

}  // namespace tenon
