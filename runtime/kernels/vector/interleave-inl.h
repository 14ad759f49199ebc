// Planes into pixels: an image's few channels, or the halves of a channel shuffle.
#pragma once

#include "runtime/kernels/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

// A last vector that would hang over the end is moved back; short planes take narrower ones.
template <typename T, size_t kWidth = kLanesOf<hn::ScalableTag<T>>>
HWY_INLINE void InterleavePlanesOf(const T* x, int64_t step, int planes, T* y, int64_t n) {
  constexpr auto kStep = static_cast<int64_t>(kWidth);
  if constexpr (kWidth * sizeof(T) >= 16) {
    if (n < kStep) return InterleavePlanesOf<T, kWidth / 2>(x, step, planes, y, n);
    const hn::FixedTag<T, kWidth> d;
    for (int64_t done = 0; done < n; done += kStep) {
      const int64_t i = std::min(done, n - kStep);
      const auto a = hn::LoadU(d, x + i);
      const auto b = hn::LoadU(d, x + step + i);
      if (planes == 2) {
        hn::StoreInterleaved2(a, b, d, y + 2 * i);
      } else {
        hn::StoreInterleaved3(a, b, hn::LoadU(d, x + 2 * step + i), d, y + 3 * i);
      }
    }
  } else {
    for (int plane = 0; plane < planes; ++plane) {
      for (int64_t i = 0; i < n; ++i) y[i * planes + plane] = x[plane * step + i];
    }
  }
}

inline void InterleavePlanes(const std::byte* x, int64_t step, int planes, size_t size,
                             std::byte* y, int64_t n) {
  if (size == 1) {
    return InterleavePlanesOf(reinterpret_cast<const uint8_t*>(x), step, planes,
                              reinterpret_cast<uint8_t*>(y), n);
  }
  InterleavePlanesOf(reinterpret_cast<const float*>(x), step / 4, planes,
                     reinterpret_cast<float*>(y), n);
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
