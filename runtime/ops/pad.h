#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// kReflect mirrors about the border cell, and kSymmetric repeats it.
enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kSymmetric, kWrap };

// (x, pads, value?, axes?). `pads` holds the count before each axis, then the count after each; a
// negative one crops. The value defaults to 0.
struct Pad {
  PadMode mode = PadMode::kConstant;
};
OpPtr MakeOp(Pad attributes);

}  // namespace tenon
