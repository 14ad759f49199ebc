#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// Converts as runtime/tensor/elements.h does.
struct Cast {
  DataType to = DataType::kFloat32;
};
OpPtr MakeOp(Cast attributes);

}  // namespace tenon
