#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, indices), of one rank, as NumPy's take_along_axis. An index out of range is an error of the
// run.
struct GatherElements {
  int64_t axis = 0;
};
OpPtr MakeOp(GatherElements attributes);

}  // namespace tenon
