// Triton's classification extension: an output's highest values as text.
#pragma once

#include <span>
#include <string>

#include "proto/wire_tensor.h"

namespace tenon {

// "value:index" or "value:index:label" for the top `count` elements of each item of the batch, or
// of the whole tensor. Equal values go by index, and NaN goes last.
absl::StatusOr<WireTensor> Classify(std::string name, const ConstTensor& scores,
                                    bool has_batch_axis, int64_t count,
                                    std::span<const std::string> labels, MemoryBudget* budget);

}  // namespace tenon
