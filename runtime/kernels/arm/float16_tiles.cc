// Float matrix tiles that multiply and sum in float16. Unlike all others, their panels are laid out
// as [depth][column]. The bias and all that follows it are float32.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("arch=armv8.2-a+fp16")

#include "runtime/kernels/arm/panel-inl.h"
#include "runtime/kernels/arm/short_floats-inl.h"

namespace tenon {
namespace {

struct HalfLanes : Neon {
  using Vector = Floats;
  template <int Lane>
  static TENON_INLINE Words MulAddLane(Words sums, Words inputs, Words weights) {
    asm("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums) : "w"(weights), "x"(inputs), "i"(Lane));
    return sums;
  }
  static TENON_INLINE Words Shorten(Floats low, Floats high) {
    return As<Words>(vcvt_high_f16_f32(vcvt_f16_f32(low), high));
  }
};

// `Halves` is the vectors of float16 in a row.
template <int Halves>
struct HalfTile {
  using Lanes = HalfLanes;
  static constexpr int kWidth = 8 * Halves;
  static constexpr int kStep = 4 * 16 * Halves;
  static constexpr int kLeastRows = 2;

  TENON_INLINE HalfTile(const MatrixTileArgs& /*args*/, Ending /*ending*/) {}

  template <int Depth, int Pairs>
  static TENON_INLINE void AddLane(Words4 (&sums)[2 * Pairs][Halves], const Words4 (&inputs)[Pairs],
                                   const std::byte* panel) {
    TENON_UNROLL for (int h = 0; h < Halves; ++h) {
      const auto weights = Load<Words4>(panel + (Depth * Halves + h) * 16);
      TENON_UNROLL for (int p = 0; p < Pairs; ++p) {
        sums[2 * p][h] = Lanes::MulAddLane<Depth>(sums[2 * p][h], inputs[p], weights);
        sums[2 * p + 1][h] = Lanes::MulAddLane<4 + Depth>(sums[2 * p + 1][h], inputs[p], weights);
      }
    }
    if constexpr (Depth < 3) AddLane<Depth + 1, Pairs>(sums, inputs, panel);
  }

  // Ends `Count` rows from `First` on. All eight as float32 would not fit the registers.
  template <int First, int Count, int Rows>
  static TENON_INLINE void End(const Words4 (&sums)[Rows][Halves], const MatrixTileArgs& args,
                               PanelWalk walk) {
    Floats4 floats[Count][2 * Halves];
    TENON_UNROLL for (int h = 0; h < Halves; ++h) {
      const auto left = Load<Floats4>(args.output.offsets + 32 * h);
      const auto right = Load<Floats4>(args.output.offsets + 32 * h + 16);
      TENON_UNROLL for (int r = 0; r < Count; ++r) {
        const auto halves = As<float16x8_t>(sums[First + r][h]);
        floats[r][2 * h] = left + vcvt_f32_f16(vget_low_f16(halves));
        floats[r][2 * h + 1] = right + vcvt_high_f32_f16(halves);
      }
    }
    walk.row += First;
    walk.output += First * args.output.stride;
    EndTile<Lanes>(floats, args, walk);
  }

  template <int Rows>
  TENON_INLINE void Run(const MatrixTileArgs& args, PanelWalk& walk) const {
    constexpr int kPairs = Rows / 2;
    Words4 sums[Rows][Halves] = {};
    const std::byte* pairs[kPairs];
    TENON_UNROLL for (int p = 0; p < kPairs; ++p) pairs[p] =
        args.patches.pointers[walk.row + 2 * p];
    const std::byte* panel = args.weights;
    const int64_t end = (args.first_lane + args.lanes) * 16;
    for (int64_t at = args.first_lane * 16; at < end; at += 16, panel += kStep) {
      Words4 inputs[kPairs];
      TENON_UNROLL for (int p = 0; p < kPairs; ++p) inputs[p] = Load<Words4>(pairs[p] + at);
      AddLane<0, kPairs>(sums, inputs, panel);
      walk.prefetch.Advance(1);
    }
    End<0, std::min(Rows, 4)>(sums, args, walk);
    if constexpr (Rows > 4) End<4, Rows - 4>(sums, args, walk);
  }
};

constexpr MatrixTiles kHalfTiles = {.name = "f16 fmla",
                                    .group = 4,
                                    .input_bytes = 2,
                                    .weight_bytes = 2,
                                    .panels = {{{16, 8, MultiplyArmPanel<HalfTile<2>, 8>},
                                                {8, 8, MultiplyArmPanel<HalfTile<1>, 8>}}},
                                    .pair_rows = PairFloats<HalfLanes>,
                                    .precision = Precision::kFloat16,
                                    .shorten = ShortenWeights<HalfLanes>};

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::MatrixTiles tenon::Float16Tiles() { return kHalfTiles; }
