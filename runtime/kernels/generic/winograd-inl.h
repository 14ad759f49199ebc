// The input and output transforms of Winograd's convolution, at the points 0, 1, -1 and infinity
// for a size of 4, then at 2 and at -2 as well, and at 1/2 and -1/2 too for lines.
#pragma once

#include "runtime/kernels/generic/vectors-inl.h"

namespace tenon {
namespace {

template <typename Simd, typename V>
TENON_INLINE V AddTimes(V sum, V x, float factor) {
  return Simd::Fma(sum, x, Splat<V>(factor));
}

template <typename Simd, typename V, int Size>
TENON_INLINE void TransformInputLine(const V (&d)[Size], V (&t)[Size]) {
  if constexpr (Size == 4) {
    t[0] = d[0] - d[2];
    t[1] = d[1] + d[2];
    t[2] = d[2] - d[1];
    t[3] = d[3] - d[1];
  } else if constexpr (Size == 5) {
    const V odd = d[3] - d[1];
    t[0] = AddTimes<Simd>(odd, d[0] - d[2], 2);
    t[1] = odd - (d[1] + d[2]);
    t[2] = AddTimes<Simd>(odd, d[1] - d[2], 3);
    t[3] = odd;
    t[4] = AddTimes<Simd>(d[4] - d[2], odd, -2);
  } else {
    const V even = d[4] - d[2];
    const V odd = d[3] - d[1];
    const V near_even = AddTimes<Simd>(d[4], d[2], -4);
    const V near_odd = AddTimes<Simd>(d[3], d[1], -4);
    t[0] = AddTimes<Simd>(even, d[2] - d[0], -4);
    t[1] = near_even + near_odd;
    t[2] = near_even - near_odd;
    t[3] = AddTimes<Simd>(even, odd, 2);
    t[4] = AddTimes<Simd>(even, odd, -2);
    t[5] = AddTimes<Simd>(d[5] - d[3], odd, -4);
  }
}

template <typename Simd, typename V, int Size, int Side>
TENON_INLINE void TransformOutputLine(const V (&m)[Size], V (&y)[Side]) {
  const V sum = m[1] + m[2];
  const V difference = m[1] - m[2];
  if constexpr (Size == 4) {
    y[0] = m[0] + sum;
    y[1] = difference + m[3];
  } else if constexpr (Size == 5) {
    y[0] = m[0] + sum + m[3];
    y[3] = AddTimes<Simd>(difference + m[4], m[3], 8);
    y[1] = AddTimes<Simd>(difference, m[3], 2);
    y[2] = AddTimes<Simd>(sum, m[3], 4);
  } else {
    const V far_sum = m[3] + m[4];
    const V far_difference = m[3] - m[4];
    y[0] = m[0] + sum + far_sum;
    if constexpr (Side == 4) y[3] = AddTimes<Simd>(difference + m[5], far_difference, 8);
    y[1] = AddTimes<Simd>(difference, far_difference, 2);
    y[2] = AddTimes<Simd>(Side == 3 ? sum + m[5] : sum, far_sum, 4);
  }
}

template <typename Simd, int Size>
void TransformInput(uintptr_t base, const uintptr_t* offsets, int64_t channels, float* transformed,
                    int64_t step) {
  using V = typename Simd::Floats;
  for (int64_t channel = 0; channel < channels; channel += kLanesOf<V>, base += sizeof(V)) {
    offsets = Afresh(offsets);
    V columns[Size][Size];
    V line[Size];
    TENON_UNROLL for (int x = 0; x < Size; ++x) {
      TENON_UNROLL for (int y = 0; y < Size; ++y) {
        // NOLINTNEXTLINE(*-int-to-ptr): padding is reached by an offset too.
        line[y] = Load<V>(reinterpret_cast<const void*>(base + offsets[y * Size + x]));
      }
      TransformInputLine<Simd>(line, columns[x]);
    }
    float* to = transformed + channel;
    TENON_UNROLL for (int y = 0; y < Size; ++y) {
      V result[Size];
      TENON_UNROLL for (int x = 0; x < Size; ++x) line[x] = columns[x][y];
      TransformInputLine<Simd>(line, result);
      TENON_UNROLL for (int x = 0; x < Size; ++x, to = Afresh(to + step)) Store(result[x], to);
    }
  }
}

template <typename Simd, int Size, int Side, bool Whole>
TENON_INLINE void TransformOutputVector(const float* from, int64_t step, int64_t channel,
                                        int64_t channels, WinogradSquare square,
                                        const TileOutput& output) {
  using V = typename Simd::Floats;
  V rows[Size][Side];
  V line[Size];
  TENON_UNROLL for (int y = 0; y < Size; ++y) {
    TENON_UNROLL for (int x = 0; x < Size; ++x, from = Afresh(from + step)) line[x] = Load<V>(from);
    // The position of the point 1 on both axes adds once to every output.
    if (y == 1) line[1] += Load<V>(output.offsets + channel * kLaneBytes);
    TransformOutputLine<Simd>(line, rows[y]);
  }
  const auto low = Splat<V>(output.low);
  const auto high = Splat<V>(output.high);
  const int64_t stride = Afresh(output.stride);
  int64_t top = channel * kLaneBytes;
  TENON_UNROLL for (int x = 0; x < Side; ++x, top = Afresh(top + square.pixel_step)) {
    V result[Side];
    TENON_UNROLL for (int y = 0; y < Size; ++y) line[y] = rows[y][x];
    TransformOutputLine<Simd>(line, result);
    if (Whole && output.addend != nullptr) {
      TENON_UNROLL for (int y = 0; y < Side; ++y) {
        result[y] += Load<V>(output.addend + top + y * stride);
      }
    }
    TENON_UNROLL for (int y = 0; y < Side; ++y) {
      if (!Whole && (y >= square.height || x >= square.width)) continue;
      const int64_t offset = top + y * stride;
      if (!Whole && output.addend != nullptr) result[y] += Load<V>(output.addend + offset);
      Simd::StoreFirst(Simd::Clamp(result[y], low, high), Whole ? kLanesOf<V> : channels - channel,
                       output.data + offset);
    }
  }
}

template <typename Simd, int Size, int Side>
void TransformOutput(const float* transformed, int64_t step, int64_t channels,
                     WinogradSquare square, const TileOutput& shared) {
  constexpr int kLanes = kLanesOf<typename Simd::Floats>;
  const TileOutput output = shared;
  int64_t at = 0;
  for (; square.height == Side && square.width == Side && at + kLanes <= channels; at += kLanes) {
    TransformOutputVector<Simd, Size, Side, true>(transformed + at, step, at, channels, square,
                                                  output);
  }
  for (; at < channels; at += kLanes) {
    TransformOutputVector<Simd, Size, Side, false>(transformed + at, step, at, channels, square,
                                                   output);
  }
}

template <typename Simd, int Size, int Side>
WinogradTiles MakeWinogradTiles() {
  return {Size, Side, TransformInput<Simd, Size>, TransformOutput<Simd, Size, Side>};
}

template <typename Simd>
void TransformLineInput(const float* const* cells, int64_t count, float* transformed,
                        int64_t step) {
  using V = typename Simd::Floats;
  for (int64_t at = 0; at < count; at += kLanesOf<V>) {
    V d[kLinePositions];
    TENON_UNROLL for (int i = 0; i < kLinePositions; ++i) {
      d[i] = cells[i] == nullptr ? V{} : Load<V>(cells[i] + at);
    }
    const V even[3] = {AddTimes<Simd>(d[2] + d[6], d[4], -4.25),
                       AddTimes<Simd>(AddTimes<Simd>(d[6], d[2], 0.25), d[4], -1.25),
                       AddTimes<Simd>(AddTimes<Simd>(d[6], d[2], 4), d[4], -5)};
    const V middle = d[3] * -2.5F;
    const V odd[3] = {AddTimes<Simd>(d[1] + d[5], d[3], -4.25),
                      AddTimes<Simd>(AddTimes<Simd>(middle, d[1], 0.5), d[5], 2),
                      AddTimes<Simd>(AddTimes<Simd>(middle, d[1], 2), d[5], 0.5)};
    float* const to = transformed + at;
    const V first = AddTimes<Simd>(d[0] - d[6], d[4] - d[2], 5.25);
    const V last = AddTimes<Simd>(d[7] - d[1], d[3] - d[5], 5.25);
    Simd::StoreFirst(first, count - at, to);
    TENON_UNROLL for (int i = 0; i < 3; ++i) {
      Simd::StoreFirst(even[i] + odd[i], count - at, to + (2 * i + 1) * step);
      Simd::StoreFirst(even[i] - odd[i], count - at, to + (2 * i + 2) * step);
    }
    Simd::StoreFirst(last, count - at, to + 7 * step);
  }
}

template <typename Simd>
void TransformLineOutput(const float* transformed, int64_t step, int64_t count, int64_t cells,
                         const TileOutput& shared) {
  using V = typename Simd::Floats;
  const TileOutput output = shared;
  for (int64_t at = 0; at < count; at += kLanesOf<V>) {
    V m[kLinePositions];
    TENON_UNROLL for (int i = 0; i < kLinePositions; ++i) m[i] =
        Load<V>(transformed + i * step + at);
    const V even[3] = {m[1] + m[2], m[3] + m[4], m[5] + m[6]};
    const V odd[3] = {m[1] - m[2], m[3] - m[4], m[5] - m[6]};
    const V y[kLineOutputs] = {
        m[0] + even[0] + even[1] + even[2],
        AddTimes<Simd>(AddTimes<Simd>(odd[0], odd[1], 2), odd[2], 0.5),
        AddTimes<Simd>(AddTimes<Simd>(even[0], even[1], 4), even[2], 0.25),
        AddTimes<Simd>(AddTimes<Simd>(odd[0] + m[7], odd[1], 8), odd[2], 0.125)};
    TENON_UNROLL for (int i = 0; i < kLineOutputs; ++i) {
      if (i >= cells) continue;
      const int64_t offset = i * output.stride + at * kLaneBytes;
      const V sum = output.addend == nullptr ? y[i] : y[i] + Load<V>(output.addend + offset);
      Simd::StoreFirst(Simd::Clamp(sum, Splat<V>(output.low), Splat<V>(output.high)), count - at,
                       output.data + offset);
    }
  }
}

}  // namespace
}  // namespace tenon
