// Int8 matrix tiles on smmla, which multiplies two rows by two columns over a depth of eight.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("arch=armv8.2-a+dotprod+i8mm")

#include "runtime/kernels/arm/square-inl.h"

namespace tenon {
namespace {

constexpr int kMmlaGroup = 8;

struct MmlaLanes : Neon {
  using Vector = Words;
  static TENON_INLINE Words MulAdd(Words square, Words rows, Words columns) {
    asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(square) : "w"(rows), "w"(columns));
    return square;
  }
};

TENON_INLINE void PairTwoLanes(const std::byte* first, const std::byte* second, std::byte* to) {
  const auto a = Load<Words4>(first);
  const auto b = Load<Words4>(second);
  Store(LowHalves(a, b), to);
  Store(HighHalves(a, b), to + 16);
}

// A segment's last lane may spill over the next segment's place, which is written after it.
void PairBytes(const Patches& shared, int64_t size, std::byte* pairs, int64_t stride) {
  const Patches patches = shared;
  const int64_t lanes = (size + kMmlaGroup - 1) / kMmlaGroup;
  for (int64_t segment = 0; segment < patches.segments; ++segment) {
    const std::byte* const* rows = patches.pointers + segment * patches.stride;
    std::byte* to = pairs + segment * lanes * 16;
    for (int64_t row = 0; row < patches.rows; row += 2, to += stride) {
      const std::byte* const first = rows[row];
      const std::byte* const second = rows[row + 1];
      int64_t at = 0;
      for (; at + 16 < size; at += 32) {
        PairTwoLanes(first + at, second + at, to + 2 * at);
        PairTwoLanes(first + at + 16, second + at + 16, to + 2 * at + 32);
      }
      if (at < size) PairTwoLanes(first + at, second + at, to + 2 * at);
    }
  }
}

void AddI8mmTiles(TileSet& tiles) {
  tiles.deep_bytes = {.name = "i8 smmla",
                      .group = kMmlaGroup,
                      .input_bytes = 1,
                      .weight_bytes = 1,
                      .panels = {{{16, 6, MultiplyArmPanel<SquareTile<MmlaLanes, 4>, 6>},
                                  {8, 8, MultiplyArmPanel<SquareTile<MmlaLanes, 2>, 8>}}},
                      .pair_rows = PairBytes};
}

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::TileSet tenon::I8mmTiles() {
  TileSet tiles = DotprodTiles();
  AddI8mmTiles(tiles);
  tiles.bfloats = Bfloat16Tiles();
  return tiles;
}
