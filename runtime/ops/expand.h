#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, shape) broadcasts x with a shape. A fill is an expanded scalar.
struct Expand {};
OpPtr MakeOp(Expand attributes);

// (x, repeats), with a count for each axis.
struct Tile {};
OpPtr MakeOp(Tile attributes);

}  // namespace tenon
