#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"

namespace tenon {

// The names and meanings are those of ONNX's Resize, which cover TFLite's.
enum class ResizeMode : uint8_t { kNearest, kLinear, kCubic };
enum class ResizeCoordinates : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNearest,
  kTfCropAndResize,
};
enum class ResizeRounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil };
enum class ResizeAspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

// (x, region?, scales?, sizes?), with one of the last two. Their entries go with `axes`.
struct Resize {
  ResizeMode mode = ResizeMode::kNearest;
  ResizeCoordinates coordinates = ResizeCoordinates::kHalfPixel;
  ResizeRounding rounding = ResizeRounding::kPreferFloor;
  ResizeAspect aspect = ResizeAspect::kStretch;
  std::vector<int64_t> axes;  // Empty for all.
  float cubic_coefficient = -0.75F;
  float extrapolation_value = 0;
  bool exclude_outside = false;
  bool antialias = false;
  std::optional<Requantization> quantization;  // For kLinear on codes.
  // Whether a position is index * (input / output), as in TFLite, and not index / scale. The two
  // round differently, which can change the nearest element.
  bool multiplies_by_step = false;
};
OpPtr MakeOp(Resize attributes);

}  // namespace tenon
