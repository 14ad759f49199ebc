// Int8 matrix tiles on smmla, which multiplies two rows by two columns over a depth of eight.

#include <arm_neon.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("arch=armv8.2-a+dotprod+i8mm")

#include "runtime/kernels/arm/neon-inl.h"
#include "runtime/kernels/generic/matrix-inl.h"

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

TENON_INLINE Words4 LowHalves(Words4 a, Words4 b) {
  return __builtin_shufflevector(a, b, 0, 1, 4, 5);
}
TENON_INLINE Words4 HighHalves(Words4 a, Words4 b) {
  return __builtin_shufflevector(a, b, 2, 3, 6, 7);
}

// Each vector of sums is a square: two columns of one row, then of the next.
template <typename Lanes, int Rows, int Vectors>
struct MmlaTile {
  static constexpr int kStep = Vectors * 4 * kMmlaGroup;
  using Squares = Words4[Rows / 2][2 * Vectors];

  static TENON_INLINE void Start(const MatrixTileArgs& args, int64_t row, Squares& squares) {
    Words4 offsets[2 * Vectors];
    TENON_UNROLL for (int c = 0; c < 2 * Vectors; ++c) {
      const auto* const pair = reinterpret_cast<const std::byte(*)[8]>(args.output.offsets) + c;
      asm("ld1r {%0.2d}, %1" : "=w"(offsets[c]) : "Q"(*pair));
    }
    if (args.row_terms == nullptr) {
      TENON_UNROLL for (int r = 0; r < Rows / 2; ++r) {
        TENON_UNROLL for (int c = 0; c < 2 * Vectors; ++c) squares[r][c] = offsets[c];
      }
      return;
    }
    TENON_UNROLL for (int r = 0; r < Rows / 2; ++r) {
      const auto terms = Load<Words4>(args.row_terms + row + 2 * r);
      TENON_UNROLL for (int c = 0; c < 2 * Vectors; ++c) {
        squares[r][c] = offsets[c] - __builtin_shufflevector(terms, terms, 0, 0, 1, 1);
      }
    }
  }

  static TENON_INLINE void Run(const MatrixTileArgs& args, int64_t row, PanelPrefetch& prefetch) {
    Squares squares;
    Start(args, row, squares);
    const std::byte* pairs[Rows / 2];
    TENON_UNROLL for (int r = 0; r < Rows / 2; ++r) pairs[r] = args.patches.pointers[row + 2 * r];
    const std::byte* panel = args.weights;
    const int64_t end = (args.first_lane + args.lanes) * 16;
    int64_t at = args.first_lane * 16;
    do {
      Words4 inputs[Rows / 2];
      TENON_UNROLL for (int r = 0; r < Rows / 2; ++r) inputs[r] = Load<Words4>(pairs[r] + at);
      TENON_UNROLL for (int c = 0; c < 2 * Vectors; ++c) {
        const auto weights = Load<Words4>(panel + c * 16);
        TENON_UNROLL for (int r = 0; r < Rows / 2; ++r) {
          squares[r][c] = Lanes::MulAdd(squares[r][c], inputs[r], weights);
        }
      }
      prefetch.Advance(1);
      panel += kStep;
      at += 16;
    } while (at < end);
    Words4 sums[Rows][Vectors];
    TENON_UNROLL for (int r = 0; r < Rows / 2; ++r) {
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[2 * r][v] = LowHalves(squares[r][2 * v], squares[r][2 * v + 1]);
        sums[2 * r + 1][v] = HighHalves(squares[r][2 * v], squares[r][2 * v + 1]);
      }
    }
    alignas(Words4) std::byte spare[sizeof(sums)];
    StoreTile<Lanes>(sums, args.output, row, 0, args.patches.rows - row, args.columns, spare);
  }
};

void PairRows(const Patches& shared, int64_t lanes, std::byte* pairs, int64_t stride) {
  const Patches patches = shared;
  for (int64_t row = 0; row < patches.rows; row += 2, pairs += stride) {
    for (int64_t segment = 0; segment < patches.segments; ++segment) {
      const std::byte* const first = patches.pointers[segment * patches.stride + row];
      const std::byte* const second = patches.pointers[segment * patches.stride + row + 1];
      std::byte* to = pairs + segment * lanes * 16;
      for (int64_t at = 0; at < lanes * kMmlaGroup; at += 16, to += 32) {
        const auto a = Load<Words4>(first + at);
        const auto b = Load<Words4>(second + at);
        Store(LowHalves(a, b), to);
        Store(HighHalves(a, b), to + 16);
      }
    }
  }
}

void AddI8mmTiles(TileSet& tiles) {
  tiles.deep_bytes = {.name = "i8 smmla",
                      .group = kMmlaGroup,
                      .input_bytes = 1,
                      .weight_bytes = 1,
                      .panels = {{{16, 6, MultiplyPanel<MmlaTile, MmlaLanes, 6, 4>},
                                  {8, 8, MultiplyPanel<MmlaTile, MmlaLanes, 8, 2>}}},
                      .pair_rows = PairRows};
}

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::TileSet tenon::I8mmTiles() {
  TileSet tiles = DotprodTiles();
  AddI8mmTiles(tiles);
  return tiles;
}
