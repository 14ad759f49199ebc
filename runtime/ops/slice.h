#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, starts, ends, axes?, steps?), as in Python: negative bounds count from the end, and bounds
// beyond it are clamped. The axes default to the first ones.
struct Slice {};
OpPtr MakeOp(Slice attributes);

}  // namespace tenon
