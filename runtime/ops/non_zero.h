#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// The int64 indices [rank, count] of the elements that are not 0, in row-major order.
struct NonZero {};
OpPtr MakeOp(NonZero attributes);

}  // namespace tenon
