// Weighted sums of rows and pixels, for resizing.
#pragma once

#include "runtime/kernels/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

inline void BlendRows(const float* x, float* y, int64_t n, const int64_t* rows,
                      const double* weights, int64_t count) {
  Generate(kF32, y, n, [=](int64_t i) TENON_LANES {
    F32 sum = Splat(0);
    for (int64_t tap = 0; tap < count; ++tap) {
      sum = hn::MulAdd(Load(x + rows[tap] * n + i), Splat(static_cast<float>(weights[tap])), sum);
    }
    return sum;
  });
}

HWY_INLINE F32 Mix(const float* a, const float* b, const PixelPair& pair) {
  return hn::MulAdd(Load(a), Splat(pair.first_weight), Load(b) * Splat(pair.second_weight));
}

inline void StretchFloats(const float* x, float* y, const PixelPair* pixels, int64_t count,
                          int64_t channels) {
  for (int64_t i = 0; i < count; ++i, y += channels) {
    const PixelPair pair = pixels[i];
    for (int64_t c = 0; c < channels; c += kLanes) {
      hn::StoreU(Mix(x + pair.first + c, x + pair.second + c, pair), kF32, y + c);
    }
  }
}

inline void StretchCodes(const int8_t* x, int16_t* y, const PixelPair* pixels, int64_t count,
                         int64_t channels) {
  for (int64_t i = 0; i < count; ++i, y += channels) {
    const PixelPair pair = pixels[i];
    for (int64_t c = 0; c < channels; c += kShortLanes) {
      const I16 first = LoadAsShorts(x + pair.first + c);
      hn::StoreU(Weigh(first, LoadAsShorts(x + pair.second + c), pair.fixed), kI16, y + c);
    }
  }
}

inline void MixFloats(const float* a, const float* b, float* y, int64_t n, const PixelPair& rows) {
  Generate(kF32, y, n, [=, pair = rows](int64_t i) TENON_LANES { return Mix(a + i, b + i, pair); });
}

inline void MixCodes(const int16_t* a, const int16_t* b, int8_t* y, int64_t n,
                     const WeightedSum& weights) {
  const hn::Rebind<int8_t, hn::ScalableTag<int16_t>> narrow;
  Generate(narrow, y, n, [=, sum = weights](int64_t i) TENON_LANES {
    return hn::DemoteTo(narrow, Weigh(hn::LoadU(kI16, a + i), hn::LoadU(kI16, b + i), sum));
  });
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
