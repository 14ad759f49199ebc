// Depthwise tiles: a few pixels of a row, by a block of channels.
#pragma once

#include "runtime/kernels/generic/output-inl.h"

namespace tenon {
namespace {

template <typename Lanes>
constexpr int kBlockChannels = std::max(kLanesOf<typename Lanes::Vector>, 8);

// `Taps` columns of one kernel row. Each input is loaded once, for all the pixels that it reaches.
template <typename Lanes, int Taps, int Stride, bool AtEdge, int Pixels, int Vectors>
TENON_INLINE void MultiplyTaps(typename Lanes::Vector (&sums)[Pixels][Vectors],
                               const std::byte* row, int64_t at, int64_t step, uint64_t row_bytes,
                               typename Lanes::Vector padding, const std::byte* kernel) {
  using Vector = typename Lanes::Vector;
  Vector weights[Taps][Vectors];
  TENON_UNROLL for (int tap = 0; tap < Taps; ++tap) {
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      weights[tap][v] = Lanes::LoadWeights(kernel + (tap * Vectors + v) * sizeof(Vector));
    }
  }
  if constexpr (!AtEdge) row += at;
  TENON_UNROLL for (int cell = 0; cell < (Pixels - 1) * Stride + Taps; ++cell) {
    Vector inputs[Vectors];
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) inputs[v] = padding;
    if (!AtEdge || __builtin_expect(static_cast<uint64_t>(at) < row_bytes, 1)) {
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
        inputs[v] = Lanes::Arrange(Load<Vector>(row + (AtEdge ? at : 0) + v * sizeof(Vector)));
      }
    }
    // The barriers stop the compiler from keeping every cell's address, which it has no room for.
    if constexpr (AtEdge) {
      at += step;
      asm("" : "+r"(at));
    } else {
      row += step;
      asm("" : "+r"(row));
    }
    TENON_UNROLL for (int tap = 0; tap < Taps; ++tap) {
      const int pixel = (cell - tap) / Stride;
      if (cell < tap || (cell - tap) % Stride != 0 || pixel >= Pixels) continue;
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[pixel][v] = Lanes::MulAdd(sums[pixel][v], inputs[v], weights[tap][v]);
      }
    }
  }
}

template <typename Lanes, int Taps, int Stride, bool AtEdge, int Pixels>
TENON_INLINE void DepthwisePixels(const DepthwiseTileArgs& args, int64_t pixel) {
  using Vector = typename Lanes::Vector;
  constexpr int kTapBytes = kBlockChannels<Lanes> * kLaneBytes;
  const int64_t first = args.first + pixel * args.pixel_step;
  const int64_t step = Taps == 1 ? args.pixel_step : args.tap_step;
  const int64_t width = Taps == 1 ? args.kernel_width : Taps;
  const uint64_t row_bytes = args.row_bytes;
  const std::byte* kernel = args.weights;
  for (int64_t channel = 0; channel < args.channels; channel += kBlockChannels<Lanes>) {
    const Vector padding = Lanes::Arrange(LoadSplat<Vector>(&args.padding));
    Vector sums[Pixels][kBlockChannels<Lanes> / kLanesOf<Vector>];
    StartTile<Lanes>(sums, args.output, channel);
    int64_t r = 0;
    do {
      const std::byte* const row = args.rows[r];
      for (int64_t tap = 0; tap < width && row != nullptr; tap += Taps) {
        MultiplyTaps<Lanes, Taps, Stride, AtEdge>(sums, row + channel * kLaneBytes,
                                                  first + tap * args.tap_step, step, row_bytes,
                                                  padding, kernel + tap * kTapBytes);
      }
      kernel += width * kTapBytes;
    } while (++r < args.row_count);
    alignas(Vector) std::byte spare[sizeof(sums)];
    StoreTile<Lanes>(sums, args.output, pixel, channel, AtEdge ? args.pixels - pixel : Pixels,
                     args.channels - channel, spare);
  }
}

// One tap at a time serves any kernel, stride and dilation.
template <typename Lanes, int Taps, int Stride, int Pixels>
void DepthwiseRow(const DepthwiseTileArgs& args) {
  // Rows of 5, 6 and 14 pixels are common enough under 3 x 3 kernels to have a tile of their own.
  constexpr int kMiddle = Taps == 3 ? Pixels * 3 / 4 : Pixels / 2;
  const int64_t reach = (Pixels - 1) * args.pixel_step + (args.kernel_width - 1) * args.tap_step;
  for (int64_t pixel = 0; pixel < args.pixels; pixel += Pixels) {
    const int64_t first = args.first + pixel * args.pixel_step;
    if (first >= 0 && first + reach < args.row_bytes && pixel + Pixels <= args.pixels) {
      DepthwisePixels<Lanes, Taps, Stride, false, Pixels>(args, pixel);
    } else if (args.pixels - pixel > kMiddle) {
      DepthwisePixels<Lanes, Taps, Stride, true, Pixels>(args, pixel);
    } else if (args.pixels - pixel > Pixels / 2) {
      DepthwisePixels<Lanes, Taps, Stride, true, kMiddle>(args, pixel);
    } else {
      DepthwisePixels<Lanes, Taps, Stride, true, Pixels / 2>(args, pixel);
    }
  }
}

struct Zipped {
  Bytes16 low;
  Bytes16 high;
};

TENON_INLINE Zipped ZipBytes(Bytes16 a, Bytes16 b) {
  return {
      __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
      __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
}

TENON_INLINE void StoreZippedShorts(Bytes16 first, Bytes16 second, std::byte* to) {
  const auto a = As<Shorts8>(first);
  const auto b = As<Shorts8>(second);
  Store(__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11), to);
  Store(__builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15), to + 16);
}

template <typename Lanes, typename Element>
void Interleave(const std::byte* const* group, int64_t count, std::byte* lanes) {
  const std::byte* rows[Lanes::kGroup];
  TENON_UNROLL for (int r = 0; r < Lanes::kGroup; ++r) rows[r] = group[r];
  for (int64_t at = 0; at < count * static_cast<int64_t>(sizeof(Element)); at += 16) {
    const auto a = Load<Bytes16>(rows[0] + at);
    const auto b = Load<Bytes16>(rows[1] + at);
    if constexpr (sizeof(Element) == 2) {
      StoreZippedShorts(a, b, lanes);
    } else if constexpr (Lanes::kGroup == 2) {
      const Zipped pairs = ZipBytes(a, b);
      Lanes::Widen(pairs.low, lanes);
      Lanes::Widen(pairs.high, lanes + 32);
    } else {
      const Zipped first = ZipBytes(a, b);
      const Zipped second = ZipBytes(Load<Bytes16>(rows[2] + at), Load<Bytes16>(rows[3] + at));
      StoreZippedShorts(first.low, second.low, lanes);
      StoreZippedShorts(first.high, second.high, lanes + 32);
    }
    lanes += 16 / sizeof(Element) * kLaneBytes;
  }
}

template <typename Lanes, int Pixels, bool SharesLoads = true>
DepthwiseTiles MakeDepthwiseTiles(const char* name) {
  DepthwiseTiles tiles = {name, Lanes::kGroup, kBlockChannels<Lanes>, Lanes::kInputShift,
                          DepthwiseRow<Lanes, 1, 1, Pixels>};
  if constexpr (SharesLoads) {
    tiles.dense[0] = {DepthwiseRow<Lanes, 3, 1, Pixels>, DepthwiseRow<Lanes, 3, 2, Pixels>};
    tiles.dense[1] = {DepthwiseRow<Lanes, 5, 1, Pixels>, DepthwiseRow<Lanes, 5, 2, Pixels>};
  }
  if constexpr (Lanes::kGroup > 1) tiles.from_int8 = Interleave<Lanes, int8_t>;
  if constexpr (Lanes::kGroup == 2) tiles.from_int16 = Interleave<Lanes, int16_t>;
  return tiles;
}

}  // namespace
}  // namespace tenon
