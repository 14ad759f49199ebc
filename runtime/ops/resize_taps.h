// Where each output of a Resize reads. The reference evaluation and the kernels both go by this.
#pragma once

#include "runtime/kernels/vector/taps.h"
#include "runtime/ops/resize.h"

namespace tenon {

struct ResizedAxis {
  int axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  double scale = 1;  // Not always output / input, as sizes are rounded.
  double region_start = 0;
  double region_end = 1;
};

// Neither size may be 0.
AxisTaps TapsOf(const Resize& op, const ResizedAxis& axis);

}  // namespace tenon
