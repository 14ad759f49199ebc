// What the loops need beyond Highway: the shape of a loop with a ragged end, and the few operations
// for which Highway has no spelling, or one that treats NaN differently on each target.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "hwy/highway.h"
#include "runtime/kernels/vector/loops.h"

// Highway has several NEON targets, and their names differ between its versions.
#define TENON_ON_NEON (HWY_ARCH_ARM && HWY_TARGET != HWY_SCALAR)
#define TENON_ON_X86 (HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR)
#define TENON_ON_AVX512 (HWY_TARGET == HWY_AVX3)
// An x86 intrinsic at the target's width.
#if TENON_ON_AVX512
#define TENON_X86(name) _mm512_##name
#else
#define TENON_X86(name) _mm256_##name
#endif

// Follows a lambda's parameters: it is built for the target, and is part of its loop.
#define TENON_LANES HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<int32_t> kI32;
inline constexpr hn::ScalableTag<int16_t> kI16;
inline constexpr hn::ScalableTag<uint8_t> kU8;
using F32 = hn::Vec<hn::ScalableTag<float>>;
using I32 = hn::Vec<hn::ScalableTag<int32_t>>;
using I16 = hn::Vec<hn::ScalableTag<int16_t>>;

template <typename D>
inline constexpr int64_t kLanesOf = hn::MaxLanes(D());
inline constexpr int64_t kLanes = kLanesOf<hn::ScalableTag<float>>;
inline constexpr int64_t kShortLanes = kLanesOf<hn::ScalableTag<int16_t>>;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Added to a float below 2^22, this rounds it to a whole number and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr int32_t kRounderBits = 0x4B400000;

HWY_INLINE F32 Splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE F32 Load(const float* x) { return hn::LoadU(kF32, x); }
HWY_INLINE I32 BitsOf(F32 v) { return hn::BitCast(kI32, v); }

template <typename T>
HWY_INLINE I32 LoadAsIntegers(const T* x) {
  const auto narrow = hn::LoadU(hn::Rebind<T, hn::ScalableTag<int32_t>>(), x);
  if constexpr (sizeof(T) == 4) {
    return narrow;
  } else {
    return hn::PromoteTo(kI32, narrow);
  }
}

template <typename T>
HWY_INLINE F32 LoadAsFloats(const T* x) {
  if constexpr (std::is_same_v<T, float>) {
    return Load(x);
  } else {
    return hn::ConvertTo(kF32, LoadAsIntegers(x));
  }
}

template <typename T>
HWY_INLINE I16 LoadAsShorts(const T* x) {
  return hn::PromoteTo(kI16, hn::LoadU(hn::Rebind<T, hn::ScalableTag<int16_t>>(), x));
}

// Stores the first `count` lanes, or all if there are no more. Under AVX2, AMD's masked stores are
// slower than this.
template <typename D, typename T>
HWY_INLINE void StoreUpTo(hn::Vec<D> v, D d, T* y, int64_t count) {
  if (kLanesOf<D> == 1 || count >= kLanesOf<D>) return hn::StoreU(v, d, y);
#if TENON_ON_AVX512
  hn::BlendedStore(v, hn::FirstN(d, count), d, y);
#else
  HWY_ALIGN T lanes[kLanesOf<D>];
  hn::Store(v, d, lanes);
  int64_t done = 0;
#pragma GCC unroll 5
  for (int64_t piece = kLanesOf<D> / 2; piece > 0; piece /= 2) {
    if ((count & piece) == 0) continue;
    std::memcpy(y + done, lanes + done, piece * sizeof(T));
    done += piece;
  }
#endif
}

// Fills y[0, n) with `at(i)`, the vector that starts at each element i.
template <bool kUnrolled = true, typename D, typename T, typename Function>
HWY_INLINE void Generate(D d, T* y, int64_t n, Function at) {
  constexpr int64_t kStep = kLanesOf<D>;
  int64_t i = 0;
  if constexpr (kUnrolled && kStep > 1) {
    for (; i + 4 * kStep <= n; i += 4 * kStep) {
      const auto v0 = at(i);
      const auto v1 = at(i + kStep);
      const auto v2 = at(i + 2 * kStep);
      const auto v3 = at(i + 3 * kStep);
      hn::StoreU(v0, d, y + i);
      hn::StoreU(v1, d, y + i + kStep);
      hn::StoreU(v2, d, y + i + 2 * kStep);
      hn::StoreU(v3, d, y + i + 3 * kStep);
    }
  }
  for (; i < n; i += kStep) StoreUpTo(at(i), d, y + i, n - i);
}

// Combines `at(i)` over [0, n) lane by lane. Combining with `identity` must change nothing.
template <typename Function, typename Combine>
HWY_INLINE F32 Accumulate(int64_t n, F32 identity, Function at, Combine combine) {
  F32 total = identity;
  int64_t i = 0;
  if (kLanes > 1 && n >= 4 * kLanes) {
    F32 second = identity;
    F32 third = identity;
    F32 fourth = identity;
    for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
      total = combine(total, at(i));
      second = combine(second, at(i + kLanes));
      third = combine(third, at(i + 2 * kLanes));
      fourth = combine(fourth, at(i + 3 * kLanes));
    }
    total = combine(combine(total, second), combine(third, fourth));
  }
  for (; i + kLanes <= n; i += kLanes) total = combine(total, at(i));
  if (i == n) return total;
  return combine(total, hn::IfThenElse(hn::FirstN(kF32, n - i), at(i), identity));
}

// The sum of `at(i)` over [0, n).
template <typename Function>
HWY_INLINE float Sum(int64_t n, Function at) {
  const auto add = [](F32 a, F32 b) TENON_LANES { return a + b; };
  return hn::GetLane(hn::SumOfLanes(kF32, Accumulate(n, Splat(0), at, add)));
}

// AtLeast and AtMost keep a NaN in `v`; MaxOrNan and MinOrNan keep one in either operand.
#if TENON_ON_NEON
HWY_INLINE F32 MaxOrNan(F32 a, F32 b) { return F32(vmaxq_f32(a.raw, b.raw)); }
HWY_INLINE F32 MinOrNan(F32 a, F32 b) { return F32(vminq_f32(a.raw, b.raw)); }
HWY_INLINE F32 AtLeast(F32 v, F32 low) { return MaxOrNan(v, low); }
HWY_INLINE F32 AtMost(F32 v, F32 high) { return MinOrNan(v, high); }
#elif TENON_ON_X86
HWY_INLINE F32 AtLeast(F32 v, F32 low) { return F32{TENON_X86(max_ps)(low.raw, v.raw)}; }
HWY_INLINE F32 AtMost(F32 v, F32 high) { return F32{TENON_X86(min_ps)(high.raw, v.raw)}; }
HWY_INLINE F32 MaxOrNan(F32 a, F32 b) {
  return AtLeast(a, b) | hn::VecFromMask(kF32, hn::IsNaN(b));
}
HWY_INLINE F32 MinOrNan(F32 a, F32 b) { return AtMost(a, b) | hn::VecFromMask(kF32, hn::IsNaN(b)); }
#else
HWY_INLINE F32 AtLeast(F32 v, F32 low) { return Splat(std::max(v.raw, low.raw)); }
HWY_INLINE F32 AtMost(F32 v, F32 high) { return Splat(std::min(v.raw, high.raw)); }
HWY_INLINE F32 MaxOrNan(F32 a, F32 b) { return std::isnan(b.raw) ? b : AtLeast(a, b); }
HWY_INLINE F32 MinOrNan(F32 a, F32 b) { return std::isnan(b.raw) ? b : AtMost(a, b); }
#endif

HWY_INLINE F32 Clamp(F32 v, float low, float high) {
  return AtMost(AtLeast(v, Splat(low)), Splat(high));
}

HWY_INLINE int16_t LargestLane(I16 v) {
#if TENON_ON_X86
  // One instruction finds the least of eight unsigned lanes.
#if TENON_ON_AVX512
  const __m256i lanes =
      _mm256_max_epi16(_mm512_castsi512_si256(v.raw), _mm512_extracti64x4_epi64(v.raw, 1));
#else
  const __m256i lanes = v.raw;
#endif
  const __m128i half =
      _mm_max_epi16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
  const __m128i least = _mm_minpos_epu16(_mm_xor_si128(half, _mm_set1_epi16(0x7FFF)));
  return static_cast<int16_t>(_mm_cvtsi128_si32(least) ^ 0x7FFF);
#elif TENON_ON_NEON
  return vmaxvq_s16(v.raw);
#else
  return v.raw;
#endif
}

// Saturates to int16.
HWY_INLINE I16 Weigh(I16 a, I16 b, const WeightedSum& sum) {
#if TENON_ON_NEON
  const int16x8_t a_weight = vdupq_n_s16(sum.a_weight);
  const int16x8_t b_weight = vdupq_n_s16(sum.b_weight);
  const int32x4_t bias = vdupq_n_s32(sum.bias);
  const int32x4_t shift = vdupq_n_s32(-sum.shift);
  const int32x4_t low = vmlal_s16(vmlal_s16(bias, vget_low_s16(a.raw), vget_low_s16(a_weight)),
                                  vget_low_s16(b.raw), vget_low_s16(b_weight));
  const int32x4_t high = vmlal_high_s16(vmlal_high_s16(bias, a.raw, a_weight), b.raw, b_weight);
  return I16(vqmovn_high_s32(vqmovn_s32(vshlq_s32(low, shift)), vshlq_s32(high, shift)));
#elif TENON_ON_X86
  const auto weights =
      TENON_X86(set1_epi32)(sum.b_weight * 0x10000 | static_cast<uint16_t>(sum.a_weight));
  const auto finish = [&](decltype(a.raw) pairs) TENON_LANES {
    const auto total = TENON_X86(add_epi32)(TENON_X86(madd_epi16)(pairs, weights),
                                            TENON_X86(set1_epi32)(sum.bias));
    return TENON_X86(srav_epi32)(total, TENON_X86(set1_epi32)(sum.shift));
  };
  return I16{TENON_X86(packs_epi32)(finish(TENON_X86(unpacklo_epi16)(a.raw, b.raw)),
                                    finish(TENON_X86(unpackhi_epi16)(a.raw, b.raw)))};
#else
  const int32_t total = (a.raw * sum.a_weight + b.raw * sum.b_weight + sum.bias) >> sum.shift;
  return hn::DemoteTo(kI16, hn::Set(kI32, total));
#endif
}

// a * b * scale, rounded with ties to even and saturated to int16. It must fit in int32.
HWY_INLINE I16 ScaleProduct(I16 a, I16 b, F32 scale) {
#if TENON_ON_NEON
  const auto finish = [=](int32x4_t product) TENON_LANES {
    return vcvtnq_s32_f32(vcvtq_f32_s32(product) * scale.raw);
  };
  const int32x4_t low = finish(vmull_s16(vget_low_s16(a.raw), vget_low_s16(b.raw)));
  return I16(vqmovn_high_s32(vqmovn_s32(low), finish(vmull_high_s16(a.raw, b.raw))));
#elif TENON_ON_X86
  const auto finish = [=](decltype(a.raw) product) TENON_LANES {
    return TENON_X86(cvtps_epi32)(TENON_X86(cvtepi32_ps)(product) * scale.raw);
  };
  const auto low = TENON_X86(mullo_epi16)(a.raw, b.raw);
  const auto high = TENON_X86(mulhi_epi16)(a.raw, b.raw);
  return I16{TENON_X86(packs_epi32)(finish(TENON_X86(unpacklo_epi16)(low, high)),
                                    finish(TENON_X86(unpackhi_epi16)(low, high)))};
#else
  const auto rounded = static_cast<int32_t>(std::rint(a.raw * b.raw * scale.raw));
  return hn::DemoteTo(kI16, hn::Set(kI32, rounded));
#endif
}

// Like Generate, for 8- or 16-bit results that `at` gives as int32 within T's range.
template <typename T, typename Function>
HWY_INLINE void GenerateCodes(T* y, int64_t n, Function at) {
  int64_t done = 0;
#if TENON_ON_NEON || TENON_ON_X86
  for (; sizeof(T) == 1 && done + 4 * kLanes <= n; done += 4 * kLanes) {
    const I32 a = at(done);
    const I32 b = at(done + kLanes);
    const I32 c = at(done + 2 * kLanes);
    const I32 d = at(done + 3 * kLanes);
#if TENON_ON_NEON
    const auto halves = [](I32 low, I32 high) TENON_LANES {
      return hn::BitCast(kU8,
                         hn::ConcatEven(kI16, hn::BitCast(kI16, high), hn::BitCast(kI16, low)));
    };
    const auto bytes = hn::ConcatEven(kU8, halves(c, d), halves(a, b));
#else
    // Packing works within each 16 bytes, which leaves four by four lanes transposed.
    static constexpr int32_t kOrder[2][16] = {
        {0, 4, 1, 5, 2, 6, 3, 7}, {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
    const auto ab = TENON_X86(packs_epi32)(a.raw, b.raw);
    const auto cd = TENON_X86(packs_epi32)(c.raw, d.raw);
    const I32 packed{std::is_signed_v<T> ? TENON_X86(packs_epi16)(ab, cd)
                                         : TENON_X86(packus_epi16)(ab, cd)};
    const auto bytes = hn::BitCast(
        kU8, hn::TableLookupLanes(packed, hn::SetTableIndices(kI32, kOrder[TENON_ON_AVX512])));
#endif
    hn::StoreU(bytes, kU8, reinterpret_cast<uint8_t*>(y + done));
  }
#endif
  const hn::Rebind<T, hn::ScalableTag<int32_t>> narrow;
  Generate<false>(narrow, y + done, n - done,
                  [&](int64_t i) TENON_LANES { return hn::DemoteTo(narrow, at(done + i)); });
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
