// Tiles for Armv8.0. The later levels keep its float and int16 ones.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"
// The rest needs tiles.h.
#include "runtime/kernels/arm/neon-inl.h"
#include "runtime/kernels/generic/tile_set-inl.h"

namespace tenon {
namespace {

struct NeonFloats : NeonLanes<Floats4, 1> {
  static TENON_INLINE Floats MulAdd(Floats sum, Floats inputs, Floats weights) {
    asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(weights), "w"(inputs));
    return sum;
  }
  template <int Lane>
  static TENON_INLINE Floats MulAddLane(Floats sum, Floats inputs, Floats weights) {
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(inputs), "i"(Lane));
    return sum;
  }
};

// The widening multiplies work on half a vector, so the pairs' firsts go low and seconds high.
struct NeonPairs : NeonLanes<Words4, 2> {
  static TENON_INLINE Words Arrange(Words pairs) {
    constexpr uint8x16_t kOrder = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return As<Words>(vqtbl1q_u8(As<uint8x16_t>(pairs), kOrder));
  }
  static TENON_INLINE Words LoadWeights(const std::byte* from) {
    return Arrange(Load<Words>(from));
  }

  static TENON_INLINE Words MulAdd(Words sum, Words inputs, Words weights) {
    asm("smlal %0.4s, %1.4h, %2.4h\n\tsmlal2 %0.4s, %1.8h, %2.8h"
        : "+&w"(sum)
        : "w"(weights), "w"(inputs));
    return sum;
  }
  template <int Lane>
  static TENON_INLINE Words MulAddLane(Words sum, Words inputs, Words weights) {
    asm("smlal %0.4s, %1.4h, %2.h[%3]\n\tsmlal2 %0.4s, %1.8h, %2.h[%4]"
        : "+&w"(sum)
        : "w"(weights), "x"(inputs), "i"(2 * Lane), "i"(2 * Lane + 1));
    return sum;
  }
};

}  // namespace

TileSet NeonTiles() {
  TileSet tiles = MakeTileSet<Neon>();
  tiles.fixed_point = true;
  tiles.floats = MakeMatrixTiles<NeonFloats, 6, 8>("f32 neon");
  tiles.pairs = MakeMatrixTiles<NeonPairs, 4, 8>("i16 neon");
  tiles.bytes = tiles.pairs;
  tiles.depthwise_floats = MakeDepthwiseTiles<NeonFloats, 8>("f32 neon");
  tiles.depthwise_pairs = MakeDepthwiseTiles<NeonPairs, 8>("i16 neon");
  return tiles;
}

}  // namespace tenon
