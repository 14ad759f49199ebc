// What Conv and ConvTranspose have in common, which is all but how outputs map to inputs.
#pragma once

#include <span>
#include <vector>

#include "runtime/ops/product_kernel.h"
#include "runtime/ops/window.h"

namespace tenon {

// The sizes between the first axis and the last, of x or of the weights.
inline Dims SpatialDims(const Dims& shape) { return {shape.begin() + 1, shape.end() - 1}; }
inline std::span<const int64_t> SpatialSizes(const TensorShape& shape) {
  return std::span(shape).subspan(1, shape.size() - 2);
}

// [N, spatial..., O]
Dims ConvolutionShape(Facts inputs, Dims spatial);

ProductWeights ConvolutionWeights(const Window& window, int64_t groups, Facts inputs);
ProductCalls ConvolutionCalls(std::span<const WindowAxis> axes, Facts inputs);

enum class Direction : uint8_t { kForward, kTransposed };

void EvaluateConvolution(const Arithmetic& arithmetic, Clamp clamp, int64_t groups,
                         std::span<const WindowAxis> axes, Direction direction, Inputs inputs,
                         const Tensor& output);

}  // namespace tenon
