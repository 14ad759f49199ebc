// Readies float32 operands for tiles that multiply 16-bit floats.
#pragma once

#include "runtime/kernels/arm/neon-inl.h"

namespace tenon {
namespace {

// MatrixTiles::pair_rows, for lanes of four. `Lanes::Shorten(a, b)` rounds two into one vector.
template <typename Lanes>
void PairFloats(const Patches& shared, int64_t size, std::byte* pairs, int64_t stride) {
  const Patches patches = shared;
  const int64_t whole = size / 4 * 16;
  for (int64_t segment = 0; segment < patches.segments; ++segment) {
    const std::byte* const* rows = patches.pointers + segment * patches.stride;
    std::byte* to = pairs + segment * whole;
    for (int64_t row = 0; row < patches.rows; row += 2, to += stride) {
      const std::byte* const first = rows[row];
      const std::byte* const second = rows[row + 1];
      const auto pair = [&](int64_t at) __attribute__((always_inline)) {
        Store(Lanes::Shorten(Load<Floats4>(first + at), Load<Floats4>(second + at)), to + at);
      };
      int64_t at = 0;
      for (; at + 64 <= whole; at += 64) {
        TENON_UNROLL for (int i = 0; i < 64; i += 16) pair(at + i);
      }
      for (; at < whole; at += 16) pair(at);
      if (size % 4 == 0) continue;
      // A NaN would outlive its weight of 0.
      Store(Lanes::Shorten(KeepFirst<Lanes>(Load<Floats4>(first + at), size % 4),
                           KeepFirst<Lanes>(Load<Floats4>(second + at), size % 4)),
            to + at);
    }
  }
}

template <typename Lanes>
void ShortenWeights(const float* values, int64_t count, std::byte* to) {
  for (int64_t at = 0; at < count; at += 8, to += 16) {
    Store(Lanes::Shorten(Load<Floats4>(values + at), Load<Floats4>(values + at + 4)), to);
  }
}

}  // namespace
}  // namespace tenon
