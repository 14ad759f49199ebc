// Float32 functions of one and of two operands.
#pragma once

#include "runtime/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

template <UnaryKind kKind>
HWY_INLINE F32 ApplyUnary(F32 x, float alpha, float beta) {
  using enum UnaryKind;
  const F32 zero = Splat(0);
  const F32 one = Splat(1);
  const auto below_zero = [&](F32 value) TENON_LANES { return hn::IfThenElse(x < zero, value, x); };
  // clang-format off
  if constexpr (kKind == kAbs) return hn::Abs(x);
  if constexpr (kKind == kNeg) return hn::Neg(x);
  if constexpr (kKind == kSign) return hn::IfThenElse(x > zero, one, below_zero(Splat(-1)));
  if constexpr (kKind == kFloor) return RoundToEven(x) - hn::IfThenElseZero(RoundToEven(x) > x, one);
  if constexpr (kKind == kCeil) return hn::Neg(ApplyUnary<kFloor>(hn::Neg(x), alpha, beta));
  if constexpr (kKind == kRound) return RoundToEven(x);
  if constexpr (kKind == kSqrt) return hn::Sqrt(x);
  if constexpr (kKind == kRsqrt) return one / hn::Sqrt(x);
  if constexpr (kKind == kReciprocal) return one / x;
  if constexpr (kKind == kExp) return Exp(x);
  if constexpr (kKind == kLog) return Log(x);
  if constexpr (kKind == kErf) return Erf(x);
  if constexpr (kKind == kTanh) return Tanh(x);
  if constexpr (kKind == kSigmoid) return Sigmoid(x);
  if constexpr (kKind == kSoftplus) return Softplus(x);
  if constexpr (kKind == kSoftsign) return x / (one + hn::Abs(x));
  if constexpr (kKind == kGelu) return x * NormalDistribution(x);
  if constexpr (kKind == kGeluTanh) {
    constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return x * Sigmoid(x * hn::MulAdd(x * x, Splat(kSlope * 0.044715), Splat(kSlope)));
  }
  if constexpr (kKind == kMish) return x * TanhOfSoftplus(x);
  if constexpr (kKind == kHardSwish) return x * Splat(1.0F / 6) * Clamp(x + Splat(3), 0, 6);
  if constexpr (kKind == kSwish) return x * Sigmoid(x * Splat(alpha));
  if constexpr (kKind == kHardSigmoid) return Clamp(hn::MulAdd(x, Splat(alpha), Splat(beta)), 0, 1);
  if constexpr (kKind == kLeakyRelu) return below_zero(x * Splat(alpha));
  if constexpr (kKind == kElu) {
    return Splat(beta) * below_zero(Splat(alpha) * ExpMinusOneOfNegative(x));
  }
  if constexpr (kKind == kThresholdedRelu) return hn::IfThenElseZero(x > Splat(alpha), x);
  if constexpr (kKind == kClip) return Clamp(x, alpha, beta);
  // clang-format on
}

// Only the functions that models spend time in are unrolled.
template <UnaryKind kKind, bool kUnrolled = false>
void MapUnary(const float* x, float* y, int64_t n, float alpha, float beta) {
  Generate<kUnrolled>(kF32, y, n, [=](int64_t i) TENON_LANES {
    return ApplyUnary<kKind>(Load(x + i), alpha, beta);
  });
}

inline UnaryLoop FindUnary(UnaryKind kind) {
  using enum UnaryKind;
  // clang-format off
  switch (kind) {
    case kAbs: return MapUnary<kAbs>;
    case kNeg: return MapUnary<kNeg>;
    case kSign: return MapUnary<kSign>;
    case kFloor: return MapUnary<kFloor>;
    case kCeil: return MapUnary<kCeil>;
    case kRound: return MapUnary<kRound>;
    case kSqrt: return MapUnary<kSqrt>;
    case kRsqrt: return MapUnary<kRsqrt>;
    case kReciprocal: return MapUnary<kReciprocal>;
    case kExp: return MapUnary<kExp, true>;
    case kLog: return MapUnary<kLog>;
    case kErf: return MapUnary<kErf, true>;
    case kTanh: return MapUnary<kTanh, true>;
    case kSigmoid: return MapUnary<kSigmoid, true>;
    case kSoftplus: return MapUnary<kSoftplus>;
    case kSoftsign: return MapUnary<kSoftsign>;
    case kGelu: return MapUnary<kGelu, true>;
    case kGeluTanh: return MapUnary<kGeluTanh, true>;
    case kMish: return MapUnary<kMish>;
    case kHardSwish: return MapUnary<kHardSwish, true>;
    case kSwish: return MapUnary<kSwish, true>;
    case kHardSigmoid: return MapUnary<kHardSigmoid>;
    case kLeakyRelu: return MapUnary<kLeakyRelu, true>;
    case kElu: return MapUnary<kElu>;
    case kThresholdedRelu: return MapUnary<kThresholdedRelu>;
    case kClip: return MapUnary<kClip, true>;
    default: return nullptr;
  }
  // clang-format on
}

HWY_INLINE I32 OneWhere(hn::Mask<hn::ScalableTag<float>> mask) {
  return hn::IfThenElseZero(hn::RebindMask(kI32, mask), hn::Set(kI32, 1));
}

inline void MapIsNan(const float* x, uint8_t* y, int64_t n) {
  GenerateCodes(y, n, [=](int64_t i) TENON_LANES { return OneWhere(hn::IsNaN(Load(x + i))); });
}

inline void MapIsEither(const float* x, uint8_t* y, int64_t n, float first, float second) {
  GenerateCodes(y, n, [=](int64_t i) TENON_LANES {
    return OneWhere(hn::Or(Load(x + i) == Splat(first), Load(x + i) == Splat(second)));
  });
}

template <BinaryKind kKind>
HWY_INLINE F32 ApplyBinary(F32 a, F32 b) {
  using enum BinaryKind;
  if constexpr (kKind == kAdd) return a + b;
  if constexpr (kKind == kSub) return a - b;
  if constexpr (kKind == kMul) return a * b;
  if constexpr (kKind == kDiv) return a / b;
  if constexpr (kKind == kMin) return MinOrNan(a, b);
  if constexpr (kKind == kMax) return MaxOrNan(a, b);
  if constexpr (kKind == kSquaredDifference) return (a - b) * (a - b);
  if constexpr (kKind == kPRelu) return hn::IfThenElse(a < Splat(0), a * b, a);
}

template <BinaryKind kKind>
void MapBinary(const float* a, const float* b, float* y, int64_t n, Bounds bounds) {
  const auto at = [=](int64_t i)
                      TENON_LANES { return ApplyBinary<kKind>(Load(a + i), Load(b + i)); };
  if (bounds.low == -kInfinity && bounds.high == kInfinity) return Generate(kF32, y, n, at);
  Generate(kF32, y, n,
           [=](int64_t i) TENON_LANES { return Clamp(at(i), bounds.low, bounds.high); });
}

inline BinaryLoop FindBinary(BinaryKind kind) {
  using enum BinaryKind;
  // clang-format off
  switch (kind) {
    case kAdd: return MapBinary<kAdd>;
    case kSub: return MapBinary<kSub>;
    case kMul: return MapBinary<kMul>;
    case kDiv: return MapBinary<kDiv>;
    case kMin: return MapBinary<kMin>;
    case kMax: return MapBinary<kMax>;
    case kSquaredDifference: return MapBinary<kSquaredDifference>;
    case kPRelu: return MapBinary<kPRelu>;
    default: return nullptr;
  }
  // clang-format on
}

template <int kExponent>
void MapSmallPower(const float* x, float* y, int64_t n, float /*exponent*/, float /*unused*/) {
  Generate(kF32, y, n, [=](int64_t i) TENON_LANES {
    const F32 v = Load(x + i);
    return kExponent == 2 ? v * v : v * v * v;
  });
}

inline void MapWholePower(const float* x, float* y, int64_t n, float exponent, float /*unused*/) {
  const int factors = static_cast<int>(std::abs(exponent));
  Generate<false>(kF32, y, n, [=](int64_t i) TENON_LANES {
    const F32 base = exponent < 0 ? Splat(1) / Load(x + i) : Load(x + i);
    F32 power = Splat(1);
    for (int done = 0; done < factors; ++done) power = power * base;
    return power;
  });
}

// The relative error is 2e-7 times the result's logarithm, and no less than 5e-7.
template <bool kIsRoot>
void MapFractionalPower(const float* x, float* y, int64_t n, float exponent, float /*unused*/) {
  Generate<false>(kF32, y, n, [=](int64_t i) TENON_LANES {
    // To such a power, -0 and minus infinity act as their opposites.
    const F32 v = Load(x + i);
    const F32 base = hn::IfThenElse(v == Splat(-kInfinity), hn::Neg(v), v + Splat(0));
    if constexpr (kIsRoot) {
      return exponent < 0 ? Splat(1) / hn::Sqrt(base) : hn::Sqrt(base);
    } else {
      return Exp(Log(base) * Splat(exponent));
    }
  });
}

inline UnaryLoop FindPower(float exponent) {
  const float size = std::abs(exponent);
  if (std::isnan(size) || size > 8) return nullptr;
  if (exponent == 2) return MapSmallPower<2>;
  if (exponent == 3) return MapSmallPower<3>;
  if (size == std::floor(size)) return MapWholePower;
  return size == 0.5F ? MapFractionalPower<true> : MapFractionalPower<false>;
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
