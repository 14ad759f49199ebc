// Float32 functions on vectors. The polynomials are minimax fits. Unless a function says otherwise
// it takes every float, gives NaN for NaN, and has the exact function's limits at the infinities.
#pragma once

#include <numbers>

#include "runtime/kernels/vector/simd-inl.h"
// This needs Highway to be included first.
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

// A polynomial's coefficient. NEON's multiply-add overwrites it, so each use needs a copy, and one
// that is loaded takes no vector pipe.
struct Coefficient {
  // NOLINTNEXTLINE(*-explicit-*)
  constexpr Coefficient(float value) : lanes{value, value, value, value} {}

  HWY_INLINE F32 Fetch() const {
#if TENON_ON_NEON
    float32x4_t copy;
    asm volatile("ldr %q0, %1" : "=w"(copy) : "m"(*reinterpret_cast<const float32x4_t*>(lanes)));
    return F32(copy);
#else
    return Splat(lanes[0]);
#endif
  }

  alignas(16) float lanes[4];
};

// From the constant term up.
template <int Lowest = 0, int Count>
HWY_INLINE F32 Polynomial(F32 x, const Coefficient (&terms)[Count]) {
  if constexpr (Lowest + 1 == Count) {
    return terms[Lowest].Fetch();
  } else {
    const F32 higher = Polynomial<Lowest + 1>(x, terms);
    return hn::MulAdd(higher, x, terms[Lowest].Fetch());
  }
}

// A whole number in [-126, 127] plus this has the exponent field of its power of 2 as its low bits.
inline constexpr float kExponentRounder = kRounder + 127;

HWY_INLINE F32 PowerOfTwo(F32 rounded) {
  return hn::BitCast(kF32, hn::ShiftLeft<23>(BitsOf(rounded)));
}

// x = n * log(2) + rest, with |rest| at most log(2) / 2.
struct ReducedArgument {
  F32 rounded;  // n + kExponentRounder
  F32 rest;
};

HWY_INLINE ReducedArgument ReduceArgument(F32 x) {
  // The first part has so few bits that its product with n is exact.
  constexpr float kLog2High = 0x1.62e4p-1F;
  constexpr float kLog2Low = std::numbers::ln2 - double{kLog2High};
  const F32 rounded = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), Splat(kExponentRounder));
  const F32 n = rounded - Splat(kExponentRounder);
  return {rounded, hn::NegMulAdd(n, Splat(kLog2Low), hn::NegMulAdd(n, Splat(kLog2High), x))};
}

HWY_INLINE F32 ExpOfRest(F32 rest) {
  static constexpr Coefficient kTerms[] = {
      1, 0.999999702F, 0.499991447F, 0.166676402F, 0.0418983921F, 0.00829022843F};
  return Polynomial(rest, kTerms);
}

// For x up to 0. Relative error 3e-7; results that would be subnormal are 0.
HWY_INLINE F32 ExpOfNegative(F32 x) {
  const ReducedArgument reduced = ReduceArgument(x);
  return hn::IfThenZeroElse(x < Splat(-87.33F),
                            ExpOfRest(reduced.rest) * PowerOfTwo(reduced.rounded));
}

// Relative error 3e-7.
HWY_INLINE F32 Exp(F32 x) {
  const ReducedArgument reduced = ReduceArgument(Clamp(x, -104, 89));
  // The power of 2 may itself be out of range, so it is applied in two halves.
  const I32 fields = BitsOf(reduced.rounded) - hn::Set(kI32, kRounderBits - 127);
  const I32 half = hn::ShiftRight<1>(fields);
  return ExpOfRest(reduced.rest) * PowerOfTwo(hn::BitCast(kF32, half)) *
         PowerOfTwo(hn::BitCast(kF32, fields - half));
}

// exp(x) - 1 for x up to 0. Relative error 2e-7.
HWY_INLINE F32 ExpMinusOneOfNegative(F32 x) {
  const auto [rounded, rest] = ReduceArgument(AtLeast(x, Splat(-20)));
  const F32 power = PowerOfTwo(rounded);
  static constexpr Coefficient kTail[] = {0.49999997F, 0.166665435F, 0.0416672006F, 0.00836658105F,
                                          0.00138825085F};
  const F32 tail = Polynomial(rest, kTail);
  return hn::MulAdd(power, hn::MulAdd(rest * rest, tail, rest), power - Splat(1));
}

HWY_INLINE F32 MinusAbs(F32 x) { return hn::Or(x, hn::SignBit(kF32)); }

// Relative error 4e-7; results that would be subnormal are 0.
HWY_INLINE F32 Sigmoid(F32 x) {
  const F32 e = ExpOfNegative(MinusAbs(x));
  return hn::IfThenElse(x < Splat(0), e, Splat(1)) / (e + Splat(1));
}

// Relative error 3e-7.
HWY_INLINE F32 Tanh(F32 x) {
  const F32 t = ExpMinusOneOfNegative(MinusAbs(x + x));
  return hn::CopySign(t / (t + Splat(2)), x);
}

// Relative error 4e-7. The polynomial is log(erfc(a)) / a.
HWY_INLINE F32 Erf(F32 x) {
  const F32 a = AtMost(hn::Abs(x), Splat(4));
  static constexpr Coefficient kSlope[] = {-1.12837923F,    -0.63661325F,     -0.102849618F,
                                           0.0194575936F,   -0.000442994002F, -0.00104857504F,
                                           0.000298257015F, -2.79666128e-05F};
  const F32 slope = Polynomial(a, kSlope);
  return hn::CopySign(ExpMinusOneOfNegative(a * slope), x);
}

// The standard normal distribution function, taken as 0 or 1 beyond 6. Absolute error 4e-7, and
// relative error 2e-4 in the lower tail. The first polynomial is log2 of that tail.
HWY_INLINE F32 NormalDistribution(F32 x) {
  const F32 a = hn::Abs(x);
  static constexpr Coefficient kExponent[] = {-0.999999464F,    -1.15112877F,   -0.459041536F,
                                              -0.0529406369F,   0.00763829611F, -0.000534916704F,
                                              -3.60470185e-05F, 1.0421566e-05F, -6.10226152e-07F};
  const F32 exponent = Polynomial(a, kExponent);
  const F32 rounded = exponent + Splat(kExponentRounder);
  static constexpr Coefficient kPower[] = {
      1, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151299F, 0.0013264725F};
  const F32 fraction = Polynomial(exponent - (rounded - Splat(kExponentRounder)), kPower);
  const F32 tail = hn::IfThenZeroElse(a > Splat(6), fraction * PowerOfTwo(rounded));
  return hn::IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

// Within 4 ulp.
HWY_INLINE F32 Log(F32 x) {
  const F32 nan_or_infinity = hn::IfThenElse(x < Splat(0), hn::NaN(kF32), x);
  const F32 special = hn::IfThenElse(x == Splat(0), Splat(-kInfinity), nan_or_infinity);
  const auto ordinary = hn::And(x > Splat(0), x < Splat(kInfinity));
  return hn::IfThenElse(ordinary, hn::Log(kF32, hn::IfThenElse(ordinary, x, Splat(1))), special);
}

// Relative error 5e-7.
HWY_INLINE F32 Softplus(F32 x) {
  const F32 e = ExpOfNegative(MinusAbs(x));
  return AtLeast(x, Splat(0)) + hn::Log1p(kF32, hn::IfThenZeroElse(hn::IsNaN(e), e));
}

// tanh(softplus(x)), which is a ratio of polynomials in exp(x). Relative error 6e-7.
HWY_INLINE F32 TanhOfSoftplus(F32 x) {
  const F32 e = Exp(AtMost(x, Splat(20)));
  const F32 n = e * (e + Splat(2));
  return n / (n + Splat(2));
}

// Ties to even.
HWY_INLINE F32 RoundToEven(F32 x) {
  const F32 whole = Splat(0x1p23F);  // From here up, floats have no fraction.
  const F32 a = hn::Abs(x);
  return hn::IfThenElse(a < whole, hn::CopySign(a + whole - whole, x), x);
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
