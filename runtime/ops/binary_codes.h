#pragma once

#include "runtime/ops/binary.h"

namespace tenon {

// The kernel of a quantised Add, Sub or Mul. It is within one code of the reference evaluation.
Kernel QuantizedBinaryKernel(const Binary& op, Facts inputs, const Fact& output);

}  // namespace tenon
