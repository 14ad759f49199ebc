#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (start, limit, delta), each a single value of one type.
struct Range {};
OpPtr MakeOp(Range attributes);

}  // namespace tenon
