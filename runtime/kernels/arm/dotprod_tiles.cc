// Int8 tiles on sdot, which adds four products to each lane.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("arch=armv8.2-a+dotprod")

#include "runtime/kernels/arm/panel-inl.h"
#include "runtime/kernels/arm/sliding_codes-inl.h"
#include "runtime/kernels/generic/depthwise-inl.h"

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
  tiles.bytes = MakeByLaneTiles<DotLanes, 6>("i8 sdot");
  tiles.depthwise_bytes = MakeDepthwiseTiles<DotLanes, 8>("i8 sdot");
  tiles.depthwise_bytes.sliding = {SlideCodes<DotLanes, 1>, SlideCodes<DotLanes, 2>};
}

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::TileSet tenon::DotprodTiles() {
  TileSet tiles = NeonTiles();
  AddDotprodTiles(tiles);
  tiles.halves = Float16Tiles();
  return tiles;
}
