#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// The dimensions of x, as an int64 vector.
struct Shape {};
OpPtr MakeOp(Shape attributes);

}  // namespace tenon
