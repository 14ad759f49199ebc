// Sums, products and extremes: along rows, and over windows of cells, which serves both pooling and
// the reduction of any axis but the last.
#pragma once

#include "runtime/kernels/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

template <ReduceKind kKind, typename V>
HWY_INLINE V Combine(V total, V v) {
  if constexpr (kKind == ReduceKind::kSum) {
    return total + v;
  } else if constexpr (kKind == ReduceKind::kProduct) {
    return total * v;
  } else if constexpr (kKind == ReduceKind::kMin) {
    return MinOrNan(total, v);
  } else if constexpr (std::is_same_v<V, F32>) {
    return MaxOrNan(total, v);
  } else {
    return hn::Max(total, v);
  }
}

constexpr float IdentityOf(ReduceKind kind) {
  if (kind == ReduceKind::kMin) return kInfinity;
  if (kind == ReduceKind::kMax) return -kInfinity;
  return kind == ReduceKind::kProduct ? 1 : 0;
}

// One window, for kCount vectors of channels at once.
template <ReduceKind kKind, int kCount, int64_t kWidth, typename T, typename V, typename Loader,
          typename Emit>
HWY_INLINE void FoldCells(const T* x, const Windows& w, int64_t channel, V identity, Loader load,
                          Emit emit) {
  V totals[kCount];
#pragma GCC unroll 4
  for (int v = 0; v < kCount; ++v) totals[v] = identity;
  for (int64_t plane = 0; plane < w.cells[0]; ++plane) {
    for (int64_t row = 0; row < w.cells[1]; ++row) {
      const T* cell = x + plane * w.cell_steps[0] + row * w.cell_steps[1] + channel;
      for (int64_t left = w.cells[2]; left > 0; --left, cell += w.cell_steps[2]) {
#pragma GCC unroll 4
        for (int v = 0; v < kCount; ++v) {
          totals[v] = Combine<kKind>(totals[v], load(cell + v * kWidth));
        }
      }
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kCount; ++v) {
    emit(totals[v], channel + v * kWidth, kCount > 1);
  }
}

// `store(total, where, room)` takes each vector of results.
template <ReduceKind kKind, int64_t kWidth, typename T, typename Result, typename V,
          typename Loader, typename Store>
HWY_INLINE void FoldEachWindow(const T* x, Result* y, const Windows w, V identity, Loader load,
                               Store store) {
  for (Result* const end = y + w.count * w.channels; y < end; x += w.step, y += w.channels) {
    const auto emit = [&](V total, int64_t channel, bool whole) TENON_LANES {
      // Lanes past the last channel may be stored if a later window will write over them.
      store(total, y + channel, whole ? kWidth : end - (y + channel));
    };
    int64_t c = 0;
    if constexpr (kWidth > 1) {
      for (; c + 4 * kWidth <= w.channels; c += 4 * kWidth) {
        FoldCells<kKind, 4, kWidth>(x, w, c, identity, load, emit);
      }
      if (c + 2 * kWidth <= w.channels) {
        FoldCells<kKind, 2, kWidth>(x, w, c, identity, load, emit);
        c += 2 * kWidth;
      }
    }
    for (; c < w.channels; c += kWidth) FoldCells<kKind, 1, kWidth>(x, w, c, identity, load, emit);
  }
}

// Calls `visit` with the kind, as a template argument, and a zero of the type.
template <typename Visitor>
HWY_INLINE void VisitFold(const Fold& fold, Visitor visit) {
  using enum ReduceKind;
  if (fold.type == DataType::kInt8) return visit.template operator()<kSum>(int8_t{});
  if (fold.type == DataType::kInt16) return visit.template operator()<kSum>(int16_t{});
  if (fold.kind == kProduct) return visit.template operator()<kProduct>(0.0F);
  if (fold.kind == kMin) return visit.template operator()<kMin>(0.0F);
  if (fold.kind == kMax) return visit.template operator()<kMax>(0.0F);
  visit.template operator()<kSum>(0.0F);
}

inline void FoldWindows(const void* x, float* y, const Windows& windows, const Fold& fold) {
  const auto store =
      [offset = fold.offset, factor = fold.factor](F32 total, float* where, int64_t left)
          TENON_LANES { StoreUpTo((total + Splat(offset)) * Splat(factor), kF32, where, left); };
  // So many int8 cannot overflow int16, of which a vector holds twice as many.
  const int64_t cells = windows.cells[0] * windows.cells[1] * windows.cells[2];
  if (fold.type == DataType::kInt8 && cells <= 256) {
    return FoldEachWindow<ReduceKind::kSum, kShortLanes>(
        static_cast<const int8_t*>(x), y, windows, hn::Zero(kI16),
        [](const int8_t* cell) TENON_LANES { return LoadAsShorts(cell); },
        [=](I16 total, float* where, int64_t left) TENON_LANES {
          HWY_ALIGN int16_t sums[kShortLanes];
          hn::Store(total, kI16, sums);
          for (int64_t i = 0; i < kShortLanes && i < left; i += kLanes) {
            store(LoadAsFloats(sums + i), where + i, left - i);
          }
        });
  }
  VisitFold(fold, [&]<ReduceKind kKind, typename T>(T) HWY_ATTR {
    FoldEachWindow<kKind, kLanes>(
        static_cast<const T*>(x), y, windows, Splat(IdentityOf(kKind)),
        [](const T* cell) TENON_LANES { return LoadAsFloats(cell); }, store);
  });
}

template <typename T>
void MaxOfWindowsOf(const void* source, void* target, const Windows& windows) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Limits = std::numeric_limits<T>;
  constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  constexpr int64_t kWidth = kLanesOf<D>;
  const T* x = static_cast<const T*>(source);
  T* y = static_cast<T*>(target);
  const Windows w = windows;
  const auto load = [](const T* cell) TENON_LANES { return hn::LoadU(D(), cell); };
  const auto store = [](V most, T* where, int64_t room)
                         TENON_LANES { StoreUpTo(most, D(), where, room); };
  // The usual 2x2 and 3x3 windows cost less than the loops over their cells would.
  const auto square = [&]<int kSide>() TENON_LANES {
    for (T* const end = y + w.count * w.channels; y < end; x += w.step, y += w.channels) {
      for (int64_t c = 0; c < w.channels; c += kWidth) {
        V most = load(x + c);
#pragma GCC unroll 8
        for (int i = 1; i < kSide * kSide; ++i) {
          const T* cell = x + i / kSide * w.cell_steps[1] + i % kSide * w.cell_steps[2];
          most = Combine<ReduceKind::kMax>(most, load(cell + c));
        }
        store(most, y + c, end - (y + c));
      }
    }
  };
  if (kWidth > 1 && w.cells[0] == 1 && w.cells[1] == w.cells[2]) {
    if (w.cells[1] == 2) return square.template operator()<2>();
    if (w.cells[1] == 3) return square.template operator()<3>();
  }
  FoldEachWindow<ReduceKind::kMax, kWidth>(x, y, w, hn::Set(D(), kLowest), load, store);
}

inline void MaxOfWindows(const void* x, void* y, const Windows& windows, DataType type) {
  if (type == DataType::kInt8) return MaxOfWindowsOf<int8_t>(x, y, windows);
  if (type == DataType::kUint8) return MaxOfWindowsOf<uint8_t>(x, y, windows);
  if (type == DataType::kInt16) return MaxOfWindowsOf<int16_t>(x, y, windows);
  MaxOfWindowsOf<float>(x, y, windows);
}

template <ReduceKind kKind>
HWY_INLINE float CombineLanes(F32 v) {
  if constexpr (kKind == ReduceKind::kSum) return hn::GetLane(hn::SumOfLanes(kF32, v));
  HWY_ALIGN float lanes[kLanes];
  hn::Store(v, kF32, lanes);
  for (int64_t i = 1; i < kLanes; ++i) v = Combine<kKind>(v, Splat(lanes[i]));
  return hn::GetLane(v);
}

inline void FoldRows(const void* x, float* y, int64_t rows, int64_t size, const Fold& fold) {
  VisitFold(fold, [=]<ReduceKind kKind, typename T>(T) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      const T* const first = static_cast<const T*>(x) + row * size;
      const F32 totals = Accumulate(
          size, Splat(IdentityOf(kKind)),
          [=](int64_t i) TENON_LANES { return LoadAsFloats(first + i); },
          [](F32 total, F32 v) TENON_LANES { return Combine<kKind>(total, v); });
      y[row] = (CombineLanes<kKind>(totals) + fold.offset) * fold.factor;
    }
  });
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
