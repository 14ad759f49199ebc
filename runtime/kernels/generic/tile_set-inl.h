// The loops that ready a product's input, and the part of a TileSet that needs only a Simd.
#pragma once

#include "runtime/kernels/generic/depthwise-inl.h"
#include "runtime/kernels/generic/finish-inl.h"
#include "runtime/kernels/generic/matrix-inl.h"
#include "runtime/kernels/generic/winograd-inl.h"

namespace tenon {
namespace {

template <typename Simd, int Growth>
TENON_INLINE void Gather16(const std::byte* from, std::byte* to) {
  if constexpr (Growth == 2) {
    Simd::Widen(Load<Bytes16>(from), to);
  } else {
    Store(Load<Bytes16>(from), to);
  }
}

// A segment's last vector spills over the next segment's place, which is written after it.
template <typename Simd, int Growth>
void GatherRows(const Patches& shared, int64_t size, std::byte* rows, int64_t stride) {
  const Patches patches = shared;
  for (int64_t segment = 0; segment < patches.segments && size > 0; ++segment) {
    const std::byte* const* const pointers = patches.pointers + segment * patches.stride;
    std::byte* to = rows + segment * size * Growth;
    if (size <= 16) {
      _Pragma("GCC unroll 4") for (int64_t row = 0; row < patches.rows; ++row, to += stride) {
        Gather16<Simd, Growth>(pointers[row], to);
      }
      continue;
    }
    for (int64_t row = 0; row < patches.rows; ++row, to += stride) {
      const std::byte* const from = pointers[row];
      int64_t at = 0;
      for (; at + 16 < size; at += 32) {
        Gather16<Simd, Growth>(from + at, to + at * Growth);
        Gather16<Simd, Growth>(from + at + 16, to + (at + 16) * Growth);
      }
      if (at < size) Gather16<Simd, Growth>(from + at, to + at * Growth);
    }
  }
}

template <typename Simd>
void ExtendRange(const float* values, int64_t count, float& low, float& high) {
  using Floats = typename Simd::Floats;
  Floats lows[4] = {};
  Floats highs[4] = {};
  int64_t at = 0;
  for (; at + 4 * kLanesOf<Floats> <= count; at += 4 * kLanesOf<Floats>) {
    TENON_UNROLL for (int v = 0; v < 4; ++v) {
      const auto x = Load<Floats>(values + at + v * kLanesOf<Floats>);
      lows[v] = Simd::Least(x, lows[v]);
      highs[v] = Simd::Greatest(x, highs[v]);
    }
  }
  const Floats least = Simd::Least(Simd::Least(lows[0], lows[1]), Simd::Least(lows[2], lows[3]));
  const Floats greatest =
      Simd::Greatest(Simd::Greatest(highs[0], highs[1]), Simd::Greatest(highs[2], highs[3]));
  float new_low = low;
  float new_high = high;
  TENON_UNROLL for (int i = 0; i < kLanesOf<Floats>; ++i) {
    new_low = std::min(new_low, float{least[i]});
    new_high = std::max(new_high, float{greatest[i]});
  }
  for (; at < count; ++at) {
    new_low = std::min(new_low, values[at]);
    new_high = std::max(new_high, values[at]);
  }
  low = new_low;
  high = new_high;
}

template <typename Simd>
void QuantizeValues(const float* values, int64_t count, DynamicScale scale, int8_t* codes) {
  using Floats = typename Simd::Floats;
  const typename Simd::Narrower narrow({static_cast<int16_t>(scale.zero_point)});
  for (int64_t at = 0; at < count; at += 4 * kLanesOf<Floats>) {
    typename Simd::Words four[4] = {};
    TENON_UNROLL for (int v = 0; v < 4; ++v) {
      if (at + v * kLanesOf<Floats> >= count) continue;
      const Floats steps = Load<Floats>(values + at + v * kLanesOf<Floats>) / scale.scale;
      four[v] = Simd::Round(Simd::Greatest(steps, Splat<Floats>(-256.0F)));
    }
    Simd::StoreFirst(As<typename Simd::Bytes>(narrow(four[0], four[1], four[2], four[3])),
                     count - at, codes + at);
  }
}

template <typename Simd>
TileSet MakeTileSet() {
  TileSet tiles;
  tiles.lanes = kLanesOf<typename Simd::Floats>;
  tiles.gather = GatherRows<Simd, 1>;
  tiles.widen = GatherRows<Simd, 2>;
  tiles.finish = Finish<Simd>;
  tiles.extend_range = ExtendRange<Simd>;
  tiles.quantize = QuantizeValues<Simd>;
  tiles.winograd = {MakeWinogradTiles<Simd, 4, 2>(), MakeWinogradTiles<Simd, 5, 4>(),
                    MakeWinogradTiles<Simd, 6, 3>(), MakeWinogradTiles<Simd, 6, 4>()};
  tiles.line_input = TransformLineInput<Simd>;
  tiles.line_output = TransformLineOutput<Simd>;
  return tiles;
}

}  // namespace
}  // namespace tenon
