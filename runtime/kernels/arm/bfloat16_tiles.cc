// Float matrix tiles on bfmmla, which multiplies two rows by two columns of bfloat16 over a depth
// of four, and sums in float32.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("arch=armv8.2-a+bf16")

#include "runtime/kernels/arm/short_floats-inl.h"
#include "runtime/kernels/arm/square-inl.h"

namespace tenon {
namespace {

struct BfloatLanes : Neon {
  using Vector = Floats;
  static TENON_INLINE Floats MulAdd(Floats square, Words rows, Words columns) {
    asm("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(square) : "w"(rows), "w"(columns));
    return square;
  }
  static TENON_INLINE Words Shorten(Floats low, Floats high) {
    Words shorts;
    asm("bfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s" : "=&w"(shorts) : "w"(low), "w"(high));
    return shorts;
  }
};

constexpr MatrixTiles kBfloatTiles = {
    .name = "bf16 bfmmla",
    .group = 4,
    .input_bytes = 2,
    .weight_bytes = 2,
    .panels = {{{16, 6, MultiplyArmPanel<SquareTile<BfloatLanes, 4>, 6>},
                {8, 8, MultiplyArmPanel<SquareTile<BfloatLanes, 2>, 8>}}},
    .pair_rows = PairFloats<BfloatLanes>,
    .precision = Precision::kBfloat16,
    .shorten = ShortenWeights<BfloatLanes>};

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::MatrixTiles tenon::Bfloat16Tiles() { return kBfloatTiles; }
