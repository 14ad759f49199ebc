// Softmax and normalisation: a statistic of each line, then a pass that applies it.
#pragma once

#include "runtime/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

// The largest of beta * x is found as that of sign * x, where nothing can overflow.
struct SoftmaxScale {
  F32 sign;
  F32 beta;
};

// A sum of exponentials, less the 1 that the largest gives. The ones are counted apart from the
// rest, so that the logarithm of a probability near 1 keeps its digits.
struct SumPastOne {
  F32 ones;
  F32 rest;

  HWY_INLINE void Add(F32 e) {
    const F32 one = hn::IfThenElseZero(e == Splat(1), e);
    ones += one;
    rest += e - one;
  }
};

HWY_INLINE void SoftmaxOfRow(const float* x, float* y, int64_t n, SoftmaxScale scale,
                             bool logarithm) {
  // A NaN that this misses still reaches the sum.
  const F32 largest = Accumulate(
      n, Splat(-kInfinity), [=](int64_t i) TENON_LANES { return Load(x + i) ^ scale.sign; },
      [](F32 a, F32 b) TENON_LANES { return hn::Max(a, b); });
  const F32 peak = hn::MaxOfLanes(kF32, largest) ^ scale.sign;
  const auto shifted = [=](int64_t i) TENON_LANES { return (Load(x + i) - peak) * scale.beta; };

  const int64_t last = (n - 1) / kLanes * kLanes;
  const F32 tail = hn::IfThenElseZero(hn::FirstN(kF32, n - last), ExpOfNegative(shifted(last)));
  if (logarithm) {
    SumPastOne sum = {Splat(0), Splat(0)};
    sum.Add(tail);
    for (int64_t i = 0; i < last; i += kLanes) sum.Add(ExpOfNegative(shifted(i)));
    const F32 excess = hn::SumOfLanes(kF32, sum.ones) - Splat(1) + hn::SumOfLanes(kF32, sum.rest);
    const F32 log = Splat(std::log1p(hn::GetLane(excess)));
    return Generate<false>(kF32, y, n, [=](int64_t i) TENON_LANES { return shifted(i) - log; });
  }
  F32 sums = tail;
  Generate(kF32, y, last, [&](int64_t i) TENON_LANES {
    const F32 e = ExpOfNegative(shifted(i));
    sums += e;
    return e;
  });
  const F32 factor = Splat(1) / hn::SumOfLanes(kF32, sums);
  Generate(kF32, y, last, [=](int64_t i) TENON_LANES { return Load(y + i) * factor; });
  StoreUpTo(tail * factor, kF32, y + last, n - last);
}

// One vector of columns, of which `width` are real.
HWY_INLINE void SoftmaxOfColumns(const float* x, float* y, const Lines& lines, int64_t width,
                                 SoftmaxScale scale, bool logarithm) {
  const int64_t end = lines.size * lines.step;
  F32 largest = Splat(-kInfinity);
  for (int64_t i = 0; i < end; i += lines.step)
    largest = hn::Max(largest, Load(x + i) ^ scale.sign);
  const F32 peak = largest ^ scale.sign;
  const auto shifted = [=](int64_t i) TENON_LANES { return (Load(x + i) - peak) * scale.beta; };

  if (logarithm) {
    SumPastOne sum = {Splat(-1), Splat(0)};
    for (int64_t i = 0; i < end; i += lines.step) sum.Add(ExpOfNegative(shifted(i)));
    const F32 excess = sum.ones + sum.rest;
    const F32 log = hn::IfThenElse(hn::IsNaN(excess), excess, hn::Log1p(kF32, excess));
    for (int64_t i = 0; i < end; i += lines.step) StoreUpTo(shifted(i) - log, kF32, y + i, width);
    return;
  }
  const bool keeps_powers = width >= kLanes;
  F32 sum = Splat(0);
  for (int64_t i = 0; i < end; i += lines.step) {
    const F32 e = ExpOfNegative(shifted(i));
    sum += e;
    if (keeps_powers) hn::StoreU(e, kF32, y + i);
  }
  const F32 factor = Splat(1) / sum;
  for (int64_t i = 0; i < end; i += lines.step) {
    const F32 e = keeps_powers ? Load(y + i) : ExpOfNegative(shifted(i));
    StoreUpTo(e * factor, kF32, y + i, width);
  }
}

inline void SoftmaxOfLines(const float* x, float* y, const Lines& where, float beta,
                           bool logarithm) {
  const Lines lines = where;
  const SoftmaxScale scale = {Splat(std::copysign(0.0F, beta)), Splat(beta)};
  if (lines.step == 1) {
    for (int64_t i = 0; i < lines.count * lines.size; i += lines.size) {
      SoftmaxOfRow(x + i, y + i, lines.size, scale, logarithm);
    }
    return;
  }
  for (int64_t i = 0; i < lines.count; i += kLanes) {
    SoftmaxOfColumns(x + i, y + i, lines, lines.count - i, scale, logarithm);
  }
}

// The mean of `at(i)`. Blocks are added in double, so a long row loses no accuracy.
template <typename Function>
HWY_INLINE float Mean(int64_t n, Function at) {
  constexpr int64_t kBlock = 256 * kLanes;
  double sum = 0;
  for (int64_t first = 0; first < n; first += kBlock) {
    sum += Sum(std::min(kBlock, n - first), [=](int64_t i) TENON_LANES { return at(first + i); });
  }
  return static_cast<float>(sum / static_cast<double>(n));
}

inline void NormalizeRow(const float* x, float* y, int64_t n, const RowNorm& norm) {
  const F32 mean =
      Splat(norm.center ? Mean(n, [=](int64_t i) TENON_LANES { return Load(x + i); }) : 0);
  const auto centered = [=](int64_t i) TENON_LANES { return Load(x + i) - mean; };
  const float variance = Mean(n, [=](int64_t i) TENON_LANES { return centered(i) * centered(i); });
  const F32 gain = Splat(norm.gain / std::sqrt(variance + norm.epsilon));
  const F32 offset = Splat(norm.offset);
  const float* const scales = norm.scales;
  const float* const biases = norm.biases;
  Generate(kF32, y, n, [=](int64_t i) TENON_LANES {
    const F32 factor = scales == nullptr ? gain : gain * Load(scales + i);
    return hn::MulAdd(centered(i), factor, biases == nullptr ? offset : Load(biases + i));
  });
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
