#include "runtime/ops/resize_taps.h"

#include <algorithm>
#include <cmath>

namespace tenon {
namespace {

// The place in the input that output `index` stands at.
template <typename Real>
Real SourceCoordinate(const Resize& op, const ResizedAxis& axis, int64_t index) {
  const Real half = 0.5;
  const Real x = index;
  const Real input = axis.input;
  const Real output = axis.output;
  const Real scale = axis.scale;
  const auto unscale = [&](Real value) {
    return op.multiplies_by_step ? value * (input / output) : value / scale;
  };
  switch (op.coordinates) {
    case ResizeCoordinates::kHalfPixel:
      break;
    case ResizeCoordinates::kHalfPixelSymmetric: {
      const Real offset = input / 2 * (1 - output / (scale * input));
      return static_cast<Real>(offset + (x + 0.5) / scale - 0.5);
    }
    case ResizeCoordinates::kPytorchHalfPixel:
      if (axis.output == 1) return 0;
      break;
    case ResizeCoordinates::kAlignCorners:
      if (axis.output == 1) return 0;
      if (op.multiplies_by_step) return x * ((input - 1) / (output - 1));
      return x * (input - 1) / (output - 1);
    case ResizeCoordinates::kAsymmetric:
      return unscale(x);
    case ResizeCoordinates::kTfHalfPixelForNearest:
      return unscale(x + half);
    case ResizeCoordinates::kTfCropAndResize: {
      const Real start = axis.region_start;
      const Real extent = (static_cast<Real>(axis.region_end) - start) * (input - 1);
      return start * (input - 1) + (axis.output == 1 ? extent / 2 : x * extent / (output - 1));
    }
  }
  return unscale(x + half) - half;
}

double NearestSource(const Resize& op, double x) {
  // ONNX Runtime takes a position this near the middle for a tie; LiteRT does not.
  const double half = op.multiplies_by_step ? 0.5 : 0.5 + 1e-6;
  if (op.rounding == ResizeRounding::kPreferFloor) return std::ceil(x - half);
  if (op.rounding == ResizeRounding::kPreferCeil) return std::floor(x + half);
  return op.rounding == ResizeRounding::kFloor ? std::floor(x) : std::ceil(x);
}

// A triangle, or Keys's cubic.
double FilterWeight(const Resize& op, double distance) {
  const double d = std::abs(distance);
  if (op.mode == ResizeMode::kLinear) return std::max(1 - d, 0.0);
  const double a = op.cubic_coefficient;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

}  // namespace

AxisTaps TapsOf(const Resize& op, const ResizedAxis& axis) {
  const bool nearest = op.mode == ResizeMode::kNearest;
  const double narrowing = op.antialias ? std::min(axis.scale, 1.0) : 1;
  const int64_t reach = std::ceil((op.mode == ResizeMode::kCubic ? 2 : 1) / narrowing);
  const int64_t last = axis.input - 1;
  AxisTaps taps = {axis.axis, axis.input, axis.output, nearest ? 1 : 2 * reach};
  for (int64_t index = 0; index < axis.output; ++index) {
    // The formats' own engines pick the nearest in float32, and at a tie its rounding decides.
    double x = nearest ? SourceCoordinate<float>(op, axis, index)
                       : SourceCoordinate<double>(op, axis, index);
    if (op.coordinates == ResizeCoordinates::kTfCropAndResize) {
      const auto rounded = static_cast<float>(x);
      if (std::isnan(x) || rounded < 0 || rounded > static_cast<float>(last)) {
        taps.outside.push_back(index);
        x = 0;
      }
    }
    if (nearest) {
      taps.sources.push_back(std::clamp<int64_t>(NearestSource(op, x), 0, last));
      taps.weights.push_back(1);
      continue;
    }
    const int64_t first = static_cast<int64_t>(std::floor(x)) - reach + 1;
    double sum = 0;
    for (int64_t source = first; source < first + taps.count; ++source) {
      const bool excluded = op.exclude_outside && (source < 0 || source > last);
      taps.sources.push_back(std::clamp<int64_t>(source, 0, last));
      taps.weights.push_back(excluded ? 0 : FilterWeight(op, (source - x) * narrowing));
      sum += taps.weights.back();
    }
    for (double& weight : std::span(taps.weights).last(taps.count)) weight /= sum == 0 ? 1 : sum;
  }
  return taps;
}

}  // namespace tenon
