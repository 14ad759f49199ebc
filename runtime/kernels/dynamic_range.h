// How a dynamically quantised product chooses the 8-bit codes of its input.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace tenon {

// A real x has the code clamp(round(x / scale) + zero_point), with ties to even.
struct DynamicScale {
  float scale = 1;
  int32_t zero_point = 0;
};

// For values in [low, high], a range that includes 0.
inline DynamicScale ChooseDynamicScale(float low, float high, bool symmetric) {
  const float scale = symmetric ? std::max(-low, high) / 127 : (high - low) / 255;
  if (scale == 0) return {};
  if (symmetric || !std::isfinite(scale)) return {scale, 0};
  return {scale, static_cast<int32_t>(std::nearbyint(std::min(-low / scale, 255.0F))) - 128};
}

}  // namespace tenon
