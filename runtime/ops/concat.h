#pragma once

#include "runtime/graph/op.h"

namespace tenon {

struct Concat {
  int64_t axis = 0;
};
OpPtr MakeOp(Concat attributes);

// (x, sizes?) cuts x into the node's outputs. One size may be -1, for what is left. With no sizes
// the parts are equal, but for a smaller last one.
struct Split {
  int64_t axis = 0;
};
OpPtr MakeOp(Split attributes);

}  // namespace tenon
