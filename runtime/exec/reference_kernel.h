#pragma once

#include "runtime/graph/op.h"

namespace tenon {

inline constexpr char kReferenceKernelName[] = "reference";

// The operator's reference evaluation, for types that have no fast kernel.
Kernel ReferenceKernel(const Op& op, Facts inputs, std::span<const Fact> outputs);

}  // namespace tenon
