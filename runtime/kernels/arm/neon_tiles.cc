// Tiles for Armv8.0. The later levels keep its float and int16 ones.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"
// The rest needs tiles.h.
#include "runtime/kernels/arm/neon-inl.h"
#include "runtime/kernels/generic/tile_set-inl.h"

namespace tenon {
namespace {

struct NeonFloats : FloatLanes<Neon> {
  static constexpr bool kByLane = true;
  template <int Lane>
  static TENON_INLINE Floats MulAddLane(Floats sum, Floats inputs, Floats weights) {
    return vfmaq_laneq_f32(sum, weights, inputs, Lane);
  }
};

// The widening multiplies work on half a vector, so the pairs' firsts go low and seconds high.
struct NeonPairs : PlainLanes<Neon, Words4, 2> {
  static constexpr bool kByLane = true;
  static TENON_INLINE Words Arrange(Words pairs) {
    const auto shorts = As<Shorts8>(pairs);
    return As<Words>(__builtin_shufflevector(shorts, shorts, 0, 2, 4, 6, 1, 3, 5, 7));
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
