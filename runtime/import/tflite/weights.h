// The quantised weights and biases of products and LSTMs.
#pragma once

#include <vector>

#include "runtime/import/tflite/lowering.h"
#include "runtime/ops/product.h"

namespace tenon::tflite {

// Of quantised weights whose output channels lie along `channel_axis`.
WeightScales ScalesOf(Lowering& n, const TensorSpec& weights, int channel_axis);

// Float32: the integers times `factor` times the scales, which go along the last axis.
ValueId Scaled(Lowering& n, ValueId integers, float factor, const std::vector<float>& scales);

// An optional bias in real units. The step of an integer one is the scale of `x` times that of the
// weights: the format says so, and LiteRT does not read the one that is stored.
ValueId RealBias(Lowering& n, int input, const TensorSpec& x,
                 const std::vector<float>& weight_scales);

// That quantised weights are int8 about 0, as dynamic-range products and LSTMs assume.
absl::Status CheckSymmetricWeights(const TensorSpec& weights);
inline DynamicProduct::Range RangeOf(bool asymmetric) {
  return asymmetric ? DynamicProduct::Range::kAsymmetricRows
                    : DynamicProduct::Range::kSymmetricRows;
}

}  // namespace tenon::tflite
