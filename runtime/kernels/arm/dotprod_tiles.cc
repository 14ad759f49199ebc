// Int8 tiles on sdot, which adds four products to each lane.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("arch=armv8.2-a+dotprod")

#include "runtime/kernels/arm/neon-inl.h"
#include "runtime/kernels/generic/depthwise-inl.h"
#include "runtime/kernels/generic/matrix-inl.h"

namespace tenon {
namespace {

struct DotLanes : NeonLanes<Words4, 4> {
  static TENON_INLINE Words MulAdd(Words sum, Words inputs, Words weights) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(inputs));
    return sum;
  }
  template <int Lane>
  static TENON_INLINE Words MulAddLane(Words sum, Words inputs, Words weights) {
    asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(inputs), "i"(Lane));
    return sum;
  }
};

void AddDotprodTiles(TileSet& tiles) {
  tiles.bytes = MakeMatrixTiles<DotLanes, 6, 8>("i8 sdot");
  tiles.depthwise_bytes = MakeDepthwiseTiles<DotLanes, 8>("i8 sdot");
}

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::TileSet tenon::DotprodTiles() {
  TileSet tiles = NeonTiles();
  AddDotprodTiles(tiles);
  return tiles;
}
