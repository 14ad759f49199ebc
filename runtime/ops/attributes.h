// Attributes that several operators share.
#pragma once

#include <cstdint>
#include <limits>

#include "runtime/tensor/data_type.h"

namespace tenon {

// A fused activation: bounds on the result, in real units. NaN passes through.
struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const Clamp&) const = default;
};

// How one int8 or int16 tensor stands for real numbers: scale * (code - zero_point). Real results
// are rounded to the nearest code, ties to even, and saturate.
struct Affine {
  DataType type = DataType::kInt8;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Affine&) const = default;
};

// For an operator with one quantised input and output.
struct Requantization {
  Affine input;
  Affine output;
};

}  // namespace tenon
