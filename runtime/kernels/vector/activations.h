// Vector activation functions for code outside the elementwise operators, such as a recurrent cell.
#pragma once

#include <cstdint>

namespace tenon {

// With a relative error of 4e-7, at ActiveIsa(). `y` may be `x`, and neither needs padding.
void VectorSigmoid(const float* x, float* y, int64_t n);
void VectorTanh(const float* x, float* y, int64_t n);

}  // namespace tenon
