// One step of the usual LSTM cell, which has sigmoid gates, tanh and no peepholes.
#pragma once

#include "runtime/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

inline void StepLstmCell(const float* a, const float* b, float* cell, float* hidden, int64_t n,
                         Bounds bounds) {
  const auto sum = [=](int gate, int64_t i)
                       TENON_LANES { return Load(a + gate * n + i) + Load(b + gate * n + i); };
  // Two loops, so that neighbouring vectors overlap their long chains of arithmetic.
  Generate<false>(kF32, cell, n, [&](int64_t i) TENON_LANES {
    const F32 added = Sigmoid(sum(0, i)) * Tanh(sum(3, i));
    return Clamp(hn::MulAdd(Sigmoid(sum(2, i)), Load(cell + i), added), bounds.low, bounds.high);
  });
  Generate<false>(kF32, hidden, n,
                  [&](int64_t i) TENON_LANES { return Sigmoid(sum(1, i)) * Tanh(Load(cell + i)); });
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
