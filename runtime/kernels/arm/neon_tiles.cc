// Tiles for Armv8.0. The later levels keep its float and int16 ones.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"
// The rest needs tiles.h.
#include "runtime/kernels/arm/panel-inl.h"
#include "runtime/kernels/arm/sliding_floats-inl.h"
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

// A vector division takes as long as a dozen multiplies. Correcting a product by its exact
// remainder gives the same quotient.
void QuantizeWithoutDividing(const float* values, int64_t count, DynamicScale scale,
                             int8_t* codes) {
  const auto divisor = Splat<Floats4>(scale.scale);
  const Floats4 reciprocal = 1 / divisor;
  const auto zero = Splat<int16x8_t>(static_cast<int16_t>(scale.zero_point));
  const int64_t end = scale.scale > 1e-25F && scale.scale < 1e25F ? count / 16 * 16 : 0;
  for (int64_t at = 0; at < end; at += 16) {
    Words4 four[4];
    TENON_UNROLL for (int v = 0; v < 4; ++v) {
      const auto x = Load<Floats4>(values + at + 4 * v);
      const Floats4 estimate = x * reciprocal;
      const Floats4 steps = vfmaq_f32(estimate, vfmsq_f32(x, estimate, divisor), reciprocal);
      four[v] = As<Words4>(Neon::Greatest(steps, Splat<Floats4>(-256.0F)) + 0x1.8p23F);
    }
    Store(vqmovn_high_s16(vqmovn_s16(Neon::LowShorts(four[0], four[1]) + zero),
                          Neon::LowShorts(four[2], four[3]) + zero),
          codes + at);
  }
  QuantizeValues<Neon>(values + end, count - end, scale, codes + end);
}

}  // namespace

TileSet NeonTiles() {
  TileSet tiles = MakeTileSet<Neon>();
  tiles.fixed_point = true;
  tiles.quantize = QuantizeWithoutDividing;
  tiles.floats = MakeByLaneTiles<NeonFloats, 6>("f32 neon");
  tiles.pairs = MakeByLaneTiles<NeonPairs, 4>("i16 neon");
  tiles.bytes = tiles.pairs;
  tiles.depthwise_floats = MakeDepthwiseTiles<NeonFloats, 8>("f32 neon");
  tiles.depthwise_floats.sliding = {SlideFloats<NeonFloats, 1>, SlideFloats<NeonFloats, 2>};
  tiles.depthwise_pairs = MakeDepthwiseTiles<NeonPairs, 8>("i16 neon");
  return tiles;
}

}  // namespace tenon
