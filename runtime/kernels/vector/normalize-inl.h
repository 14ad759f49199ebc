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

// `shifted(i)` is beta * x less its largest value.
template <typename Function>
HWY_INLINE void LogSoftmaxOfRow(Function shifted, float* y, int64_t n) {
  SumPastOne sum = {Splat(0), Splat(0)};
  for (int64_t i = 0; i < n; i += kLanes) {
    sum.Add(
        hn::IfThenElseZero(hn::FirstN(kF32, std::min(n - i, kLanes)), ExpOfNegative(shifted(i))));
  }
  const F32 excess = hn::SumOfLanes(kF32, sum.ones) - Splat(1) + hn::SumOfLanes(kF32, sum.rest);
  const F32 log = Splat(std::log1p(hn::GetLane(excess)));
  Generate<false>(kF32, y, n, [=](int64_t i) TENON_LANES { return shifted(i) - log; });
}

// Each step on a row waits for the one before, so short rows take each step several at a time.
inline constexpr int64_t kMostRows = 8;
HWY_INLINE int64_t RowsAtOnce(int64_t size) {
  return std::clamp<int64_t>(2048 / size, 1, kMostRows);
}

// At most kMostRows of them.
HWY_INLINE void SoftmaxOfRows(const float* x, float* y, int64_t rows, int64_t n, SoftmaxScale scale,
                              bool logarithm) {
  F32 peaks[kMostRows];
  F32 tails[kMostRows];  // The last vector of powers is not stored before it is scaled.
  F32 sums[kMostRows];
  const auto shifted = [&](int64_t row) TENON_LANES {
    return [=, first = x + row * n, peak = peaks[row]](int64_t i)
               TENON_LANES { return (Load(first + i) - peak) * scale.beta; };
  };
  for (int64_t row = 0; row < rows; ++row) {
    // A NaN that this misses still reaches the sum.
    const F32 largest = Accumulate(
        n, Splat(-kInfinity),
        [=](int64_t i) TENON_LANES { return Load(x + row * n + i) ^ scale.sign; },
        [](F32 a, F32 b) TENON_LANES { return hn::Max(a, b); });
    peaks[row] = hn::MaxOfLanes(kF32, largest) ^ scale.sign;
  }
  if (logarithm) {
    for (int64_t row = 0; row < rows; ++row) LogSoftmaxOfRow(shifted(row), y + row * n, n);
    return;
  }
  const int64_t last = (n - 1) / kLanes * kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    const auto at = shifted(row);
    F32 sum = tails[row] = hn::IfThenElseZero(hn::FirstN(kF32, n - last), ExpOfNegative(at(last)));
    Generate(kF32, y + row * n, last, [&](int64_t i) TENON_LANES {
      const F32 e = ExpOfNegative(at(i));
      sum += e;
      return e;
    });
    sums[row] = hn::SumOfLanes(kF32, sum);
  }
  for (int64_t row = 0; row < rows; ++row, y += n) {
    const F32 factor = Splat(1) / sums[row];
    Generate(kF32, y, last, [=](int64_t i) TENON_LANES { return Load(y + i) * factor; });
    StoreUpTo(tails[row] * factor, kF32, y + last, n - last);
  }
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

// Rows that would leave most lanes idle, such as a detector's two classes, are turned into columns.
inline constexpr int64_t kTinyRow = 3;

inline void SoftmaxOfTinyRows(const float* x, float* y, const Lines& lines, SoftmaxScale scale,
                              bool logarithm) {
  constexpr int64_t kRows = 64;
  float columns[kTinyRow * kRows] = {};
  for (int64_t first = 0; first < lines.count; first += kRows) {
    const int64_t rows = std::min(kRows, lines.count - first);
    for (int64_t c = 0; c < lines.size; ++c) {
      for (int64_t r = 0; r < rows; ++r) columns[c * kRows + r] = x[(first + r) * lines.size + c];
    }
    for (int64_t r = 0; r < rows; r += kLanes) {
      SoftmaxOfColumns(columns + r, columns + r, {kLanes, lines.size, kRows}, kLanes, scale,
                       logarithm);
    }
    for (int64_t c = 0; c < lines.size; ++c) {
      for (int64_t r = 0; r < rows; ++r) y[(first + r) * lines.size + c] = columns[c * kRows + r];
    }
  }
}

inline void SoftmaxOfLines(const float* x, float* y, const Lines& where, float beta,
                           bool logarithm) {
  const Lines lines = where;
  const SoftmaxScale scale = {Splat(std::copysign(0.0F, beta)), Splat(beta)};
  if (lines.step == 1 && kLanes > 1 && lines.size <= kTinyRow) {
    return SoftmaxOfTinyRows(x, y, lines, scale, logarithm);
  }
  if (lines.step == 1) {
    const int64_t batch = RowsAtOnce(lines.size);
    for (int64_t row = 0; row < lines.count; row += batch) {
      SoftmaxOfRows(x + row * lines.size, y + row * lines.size, std::min(batch, lines.count - row),
                    lines.size, scale, logarithm);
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

inline void NormalizeRows(const float* x, float* y, int64_t first_row, int64_t end_row,
                          const RowNorm& how) {
  const RowNorm norm = how;
  const int64_t n = norm.size;
  const auto of_row = [](const RowFactor& factor, int64_t row, float otherwise) {
    return factor.rows == nullptr ? otherwise : factor.rows[row % factor.period];
  };
  const int64_t batch = RowsAtOnce(n);
  for (int64_t first = first_row; first < end_row; first += batch) {
    const int64_t rows = std::min(batch, end_row - first);
    float means[kMostRows] = {};
    float variances[kMostRows];
    for (int64_t r = 0; norm.center && r < rows; ++r) {
      means[r] =
          Mean(n, [row = x + (first + r) * n](int64_t i) TENON_LANES { return Load(row + i); });
    }
    for (int64_t r = 0; r < rows; ++r) {
      variances[r] = Mean(n, [row = x + (first + r) * n, mean = means[r]](int64_t i) TENON_LANES {
        const F32 centered = Load(row + i) - Splat(mean);
        return centered * centered;
      });
    }
    for (int64_t r = 0; r < rows; ++r) {
      const float* const row = x + (first + r) * n;
      const F32 mean = Splat(means[r]);
      const F32 gain =
          Splat(of_row(norm.scale, first + r, 1) / std::sqrt(variances[r] + norm.epsilon));
      const F32 offset = Splat(of_row(norm.bias, first + r, 0));
      Generate(kF32, y + (first + r) * n, n, [&](int64_t i) TENON_LANES {
        const F32 factor =
            norm.scale.columns == nullptr ? gain : gain * Load(norm.scale.columns + i);
        const F32 bias = norm.bias.columns == nullptr ? offset : Load(norm.bias.columns + i);
        return hn::MulAdd(Load(row + i) - mean, factor, bias);
      });
    }
  }
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
