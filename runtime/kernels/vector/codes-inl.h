// Loops on quantised codes.
#pragma once

#include "runtime/kernels/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

// Calls `visit` with a zero of the 8- or 16-bit type.
template <typename Visitor>
HWY_INLINE void VisitCodeType(DataType type, Visitor visit) {
  if (type == DataType::kInt8) return visit(int8_t{});
  if (type == DataType::kUint8) return visit(uint8_t{});
  if (type == DataType::kInt16) return visit(int16_t{});
  visit(uint16_t{});
}

// Ties to even. On Arm a conversion would run on only half of the pipes.
HWY_INLINE I32 RoundAndShift(F32 x, int32_t zero_point) {
  return BitsOf(x + Splat(kRounder)) - hn::Set(kI32, kRounderBits - zero_point);
}

HWY_INLINE F32 ZeroIfNan(F32 x) { return hn::IfThenZeroElse(hn::IsNaN(x), x); }

inline void QuantizeFloats(const float* x, void* codes, int64_t n, const CodeScale& to) {
  const float scale = to.scale;
  const int32_t zero_point = to.zero_point;
  VisitCodeType(to.type, [=]<typename T>(T) TENON_LANES {
    T* const y = static_cast<T*>(codes);
    const float low = std::numeric_limits<T>::min() - zero_point;
    const float high = std::numeric_limits<T>::max() - zero_point;
    if (HWY_NATIVE_FMA && kLanes > 1 && scale > 1e-25F && scale < 1e25F) {
      // Correcting a product by its exact remainder gives the quotient without a slow division.
      const F32 reciprocal = Splat(1 / scale);
      return GenerateCodes(y, n, [=](int64_t i) TENON_LANES {
        const F32 v = Clamp(ZeroIfNan(Load(x + i)), low * scale, high * scale);
        const F32 estimate = v * reciprocal;
        const F32 remainder = hn::NegMulAdd(estimate, Splat(scale), v);
        return RoundAndShift(hn::MulAdd(remainder, reciprocal, estimate), zero_point);
      });
    }
    const hn::Rebind<T, hn::ScalableTag<int32_t>> narrow;
    Generate<false>(narrow, y, n, [=](int64_t i) TENON_LANES {
      const F32 quotient = Clamp(ZeroIfNan(Load(x + i) / Splat(scale)), low, high);
      return hn::DemoteTo(narrow, RoundAndShift(quotient, zero_point));
    });
  });
}

// code - zero_point, with no conversion instruction.
template <typename T>
HWY_INLINE F32 LoadCentered(const T* codes, int32_t zero_point) {
  const I32 bits = LoadAsIntegers(codes) + hn::Set(kI32, kRounderBits - zero_point);
  return hn::BitCast(kF32, bits) - Splat(kRounder);
}

inline void DequantizeCodes(const void* codes, float* y, int64_t n, const CodeScale& from) {
  const F32 scale = Splat(from.scale);
  const int32_t zero_point = from.zero_point;
  VisitCodeType(from.type, [=]<typename T>(T) TENON_LANES {
    Generate(kF32, y, n, [=](int64_t i) TENON_LANES {
      return LoadCentered(static_cast<const T*>(codes) + i, zero_point) * scale;
    });
  });
}

inline void ExtendRange(const float* x, int64_t n, Bounds& range) {
  // On every target these give their second operand if the first is NaN.
  const auto least = [](F32 total, F32 v) TENON_LANES { return hn::Min(v, total); };
  const auto most = [](F32 total, F32 v) TENON_LANES { return hn::Max(v, total); };
  const auto at = [=](int64_t i) TENON_LANES { return Load(x + i); };
  range.low = hn::GetLane(hn::MinOfLanes(kF32, Accumulate(n, Splat(range.low), at, least)));
  range.high = hn::GetLane(hn::MaxOfLanes(kF32, Accumulate(n, Splat(range.high), at, most)));
}

inline void FlipSigns(const uint8_t* x, uint8_t* y, int64_t n) {
  Generate(kU8, y, n, [=](int64_t i) TENON_LANES {
    return hn::Xor(hn::LoadU(kU8, x + i), hn::Set(kU8, 0x80));
  });
}

inline void LookUpBytes(const uint8_t* x, uint8_t* y, int64_t n, const uint8_t* table) {
#if TENON_ON_NEON
  // A lookup covers 64 entries, and leaves the lanes alone whose index is beyond them.
  const uint8x16x4_t first = vld1q_u8_x4(table);
  const uint8x16x4_t second = vld1q_u8_x4(table + 64);
  const uint8x16x4_t third = vld1q_u8_x4(table + 128);
  const uint8x16x4_t fourth = vld1q_u8_x4(table + 192);
  Generate<false>(kU8, y, n, [&](int64_t i) TENON_LANES {
    const uint8x16_t index = vld1q_u8(x + i);
    const uint8x16_t low = vqtbl4q_u8(first, index) | vqtbl4q_u8(second, index ^ 64);
    const uint8x16_t high = vqtbl4q_u8(third, index ^ 128) | vqtbl4q_u8(fourth, index ^ 192);
    return hn::Vec128<uint8_t>(low | high);
  });
#elif TENON_ON_X86
  // A shuffle covers 16 entries, and gives 0 for a negative index. Lowered by 16 each time, an
  // index meets every row of its half of the table up to its own, so rows are held as differences.
  const hn::ScalableTag<int8_t> d;
  hn::Vec<decltype(d)> rows[16];
  for (int row = 0; row < 16; ++row) {
    const auto* entries = reinterpret_cast<const int8_t*>(table + 16 * row);
    rows[row] = hn::LoadDup128(d, entries);
    if (row % 8 != 0) rows[row] ^= hn::LoadDup128(d, entries - 16);
  }
  Generate<false>(kU8, y, n, [&](int64_t i) TENON_LANES {
    auto low = hn::BitCast(d, hn::LoadU(kU8, x + i));
    auto high = low ^ hn::Set(d, -128);
    auto result = hn::Zero(d);
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) {
      result ^=
          hn::TableLookupBytesOr0(rows[row], low) ^ hn::TableLookupBytesOr0(rows[row + 8], high);
      low = hn::SaturatedSub(low, hn::Set(d, 16));
      high = hn::SaturatedSub(high, hn::Set(d, 16));
    }
    return hn::BitCast(kU8, result);
  });
#else
  for (int64_t i = 0; i < n; ++i) y[i] = table[x[i]];
#endif
}

// Like Generate, for int8 results that `at` gives as int16, and that are kept within `bounds`.
template <typename Function>
HWY_INLINE void GenerateBounded(int8_t* y, int64_t n, Bounds bounds, Function at) {
  const I16 low = hn::Set(kI16, static_cast<int16_t>(bounds.low));
  const I16 high = hn::Set(kI16, static_cast<int16_t>(bounds.high));
  const hn::Rebind<int8_t, hn::ScalableTag<int16_t>> narrow;
  Generate(narrow, y, n, [=](int64_t i) TENON_LANES {
    return hn::DemoteTo(narrow, hn::Min(hn::Max(at(i), low), high));
  });
}

#if TENON_ON_NEON
// The codes are shifted up as they are widened, so that the result is the high half of each sum,
// which one instruction adds the bias to and narrows.
template <int kUp>
void AddShiftedCodes(const int8_t* a, const int8_t* b, int8_t* y, int64_t n, WeightedSum sum,
                     Bounds bounds) {
  if constexpr (kUp > 0) {
    if (sum.shift + kUp > 16) return AddShiftedCodes<kUp - 1>(a, b, y, n, sum, bounds);
  }
  const int16x8_t a_weight = vdupq_n_s16(sum.a_weight);
  const int16x8_t b_weight = vdupq_n_s16(sum.b_weight);
  const int32x4_t bias = vdupq_n_s32(sum.bias * (1 << kUp));
  const int8x16_t low = vdupq_n_s8(static_cast<int8_t>(bounds.low));
  const int8x16_t high = vdupq_n_s8(static_cast<int8_t>(bounds.high));
  const auto weigh = [=](int16x8_t x, int16x8_t z) TENON_LANES {
    const int32x4_t first = vmlal_s16(vmull_s16(vget_low_s16(x), vget_low_s16(a_weight)),
                                      vget_low_s16(z), vget_low_s16(b_weight));
    const int32x4_t second = vmlal_high_s16(vmull_high_s16(x, a_weight), z, b_weight);
    return vaddhn_high_s32(vaddhn_s32(first, bias), second, bias);
  };
  Generate(hn::ScalableTag<int8_t>(), y, n, [=](int64_t i) TENON_LANES {
    const int8x16_t x = vld1q_s8(a + i);
    const int8x16_t z = vld1q_s8(b + i);
    const int8x16_t codes = vqmovn_high_s16(
        vqmovn_s16(weigh(vshll_n_s8(vget_low_s8(x), kUp), vshll_n_s8(vget_low_s8(z), kUp))),
        weigh(vshll_high_n_s8(x, kUp), vshll_high_n_s8(z, kUp)));
    return hn::Vec128<int8_t>(vminq_s8(vmaxq_s8(codes, low), high));
  });
}
#endif

inline void AddCodes(const int8_t* a, const int8_t* b, int8_t* y, int64_t n,
                     const WeightedSum& weights, Bounds bounds) {
#if TENON_ON_NEON
  if (weights.shift >= 13 && weights.shift <= 16) {
    return AddShiftedCodes<3>(a, b, y, n, weights, bounds);
  }
#endif
  GenerateBounded(y, n, bounds, [=, sum = weights](int64_t i) TENON_LANES {
    return Weigh(LoadAsShorts(a + i), LoadAsShorts(b + i), sum);
  });
}

inline void MultiplyCodes(const int8_t* a, const int8_t* b, int8_t* y, int64_t n,
                          const CodeProduct& product, Bounds bounds) {
  const I16 a_zero = hn::Set(kI16, static_cast<int16_t>(product.a_zero));
  const I16 b_zero = hn::Set(kI16, static_cast<int16_t>(product.b_zero));
  const I16 zero_point = hn::Set(kI16, static_cast<int16_t>(product.zero_point));
  // From this scale up, every product but 0 saturates.
  const F32 scale = Splat(std::min(product.scale, 256.0F));
  GenerateBounded(y, n, bounds, [=](int64_t i) TENON_LANES {
    const I16 scaled =
        ScaleProduct(LoadAsShorts(a + i) - a_zero, LoadAsShorts(b + i) - b_zero, scale);
    return hn::SaturatedAdd(scaled, zero_point);
  });
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
