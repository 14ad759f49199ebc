#pragma once

#include "runtime/tensor/tensor.h"

namespace tenon::cli {

// Real values as the codes of `coded`, whose type and quantisation are used. Ties round to even;
// values beyond the range are clamped, and counted in `clamped`.
absl::StatusOr<OwnedTensor> Quantize(const ConstTensor& real, const TensorInfo& coded,
                                     int64_t& clamped);

// As float32. A tensor that is not quantised is returned as it is.
absl::StatusOr<OwnedTensor> Dequantize(const OwnedTensor& tensor);

}  // namespace tenon::cli
