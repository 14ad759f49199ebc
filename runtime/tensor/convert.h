#pragma once

#include "absl/status/statusor.h"
#include "runtime/tensor/tensor.h"

namespace tenon {

// An array from a file as the input that a network declares, where it can mean only one thing:
//   - one float width to another, unless a value overflows;
//   - one integer width of 32 bits or more to another, if every value fits;
//   - a missing leading batch axis of 1;
//   - a flat array with exactly the count of a fixed shape.
// The rest is INVALID_ARGUMENT, with both types or shapes named. The result shares `tensor`'s
// memory unless the type changes.
absl::StatusOr<OwnedTensor> ConvertTensor(const OwnedTensor& tensor, const TensorInfo& declared,
                                          MemoryBudget* budget = nullptr);

}  // namespace tenon
