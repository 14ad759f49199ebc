// The arithmetic of a convolution or a matrix product. Each takes x, weights and an optional bias,
// which has one value for each output channel and is in real units (float32 in the integer forms).
// Where Conv and MatMul give float32, optional input 6 has the output's shape, and is added to it
// before the clamp.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "runtime/ops/attributes.h"

namespace tenon {

// All operands have one type. Float32 is the fast case.
struct PlainProduct {};

// How int8 weights stand for real numbers. Each list has one entry, or one per output channel.
struct WeightScales {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
};

// Int8 or int16 in and out. The sums of (x - zero point) * (weight - zero point) are exact.
struct QuantizedProduct {
  Affine input;
  WeightScales weights;
  Affine output;
};

// Float32 in and out. Each run first quantises x to 8 bits, over the range that it has.
struct DynamicProduct {
  enum class Range : uint8_t {
    // TFLite: a scale for each row of a matrix, or each image; about zero, or with a zero point.
    kSymmetricRows,
    kAsymmetricRows,
    // ONNX's DynamicQuantizeLinear: one scale and zero point for all of x.
    kWholeTensor,
  };
  Range range = Range::kSymmetricRows;
  WeightScales weights;
};

// Int8 operands and exact int32 sums, with no bias. Optional inputs 3 and 4 are the int8 zero
// points of x (one, or one per row of a matrix) and of the weights (one, or one per channel).
struct IntegerProduct {};

using Arithmetic = std::variant<PlainProduct, QuantizedProduct, DynamicProduct, IntegerProduct>;

}  // namespace tenon
