#pragma once

#include <optional>

#include "runtime/graph/op.h"
#include "runtime/kernels/vector/kinds.h"
#include "runtime/ops/attributes.h"

namespace tenon {

// (x, axes?): over all axes if there is no list, and over none if it is empty. An axis may repeat.
struct Reduce {
  ReduceKind kind = ReduceKind::kSum;
  bool keep_dims = false;
  std::optional<Requantization> quantization;  // For kSum and kMean on codes.
};
OpPtr MakeOp(Reduce attributes);

}  // namespace tenon
