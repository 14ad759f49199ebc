// Tiles on smmla and bfmmla, which multiply two rows by two columns. Each vector of sums is a
// square: two columns of one row, then of the next. Rows come paired, as MatrixTiles describes.
#pragma once

#include "runtime/kernels/arm/panel-inl.h"

namespace tenon {
namespace {

template <typename V>
TENON_INLINE V LowHalves(V a, V b) {
  return __builtin_shufflevector(a, b, 0, 1, 4, 5);
}
template <typename V>
TENON_INLINE V HighHalves(V a, V b) {
  return __builtin_shufflevector(a, b, 2, 3, 6, 7);
}

template <typename L, int Vectors>
struct SquareTile {
  using Lanes = L;
  using Vector = typename Lanes::Vector;
  static constexpr int kWidth = 4 * Vectors;
  static constexpr int kSquares = 2 * Vectors;  // In a pair of rows.
  static constexpr int kStep = 16 * kSquares;
  static constexpr int kLeastRows = 2;

  // The columns' terms are laid out as squares once for the panel.
  TENON_INLINE SquareTile(const MatrixTileArgs& args, Ending ending) {
    ToSquares(args.output.offsets, offsets);
    if (!kSumsFloats<Lanes> && ending == Ending::kEasyCodes) {
      ToSquares(args.output.multipliers, multipliers);
      ToSquares(args.output.intercepts, intercepts);
    }
  }

  template <typename V>
  static TENON_INLINE void ToSquares(const std::byte* terms, V (&squares)[kSquares]) {
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      const auto four = Load<V>(terms + v * sizeof(V));
      squares[2 * v] = LowHalves(four, four);
      squares[2 * v + 1] = HighHalves(four, four);
    }
  }

  template <int Pairs>
  static TENON_INLINE void AddLane(Vector (&squares)[Pairs][kSquares],
                                   const std::byte* const (&pairs)[Pairs], int64_t at,
                                   const std::byte* panel) {
    Words4 inputs[Pairs];
    TENON_UNROLL for (int p = 0; p < Pairs; ++p) inputs[p] = Load<Words4>(pairs[p] + at);
    TENON_UNROLL for (int c = 0; c < kSquares; ++c) {
      const auto weights = Load<Words4>(panel + c * 16);
      TENON_UNROLL for (int p = 0; p < Pairs; ++p) {
        squares[p][c] = Lanes::MulAdd(squares[p][c], inputs[p], weights);
      }
    }
  }

  template <int Pairs>
  TENON_INLINE void StartWithRowTerms(Vector (&squares)[Pairs][kSquares],
                                      const int32_t* row_terms) const {
    TENON_UNROLL for (int p = 0; p < Pairs; ++p) {
      const auto terms = Load<Vector>(row_terms + 2 * p);
      TENON_UNROLL for (int c = 0; c < kSquares; ++c) {
        squares[p][c] = offsets[c] - __builtin_shufflevector(terms, terms, 0, 0, 1, 1);
      }
    }
  }

  // Rows are parted after they are narrowed, when there are a quarter as many vectors.
  template <int Pairs>
  TENON_INLINE void StoreEasyCodes(Words4 (&squares)[Pairs][kSquares], std::byte* to,
                                   int64_t stride) const {
    Shorts8 codes[Pairs][kSquares / 4];
    TENON_UNROLL for (int c = 0; c < kSquares; c += 4) {
      TENON_UNROLL for (int p = 0; p < Pairs; ++p) {
        const Floats4* const starts = Afresh(intercepts);
        Words4 four[4];
        TENON_UNROLL for (int i = 0; i < 4; ++i) {
          four[i] = ScaleEasily<Lanes>(squares[p][c + i], multipliers[c + i], starts[c + i]);
        }
        codes[p][c / 4] = As<Shorts8>(Lanes::NarrowEasily(four[0], four[1], four[2], four[3]));
      }
    }
    TENON_UNROLL for (int p = 0; p < Pairs; ++p, to += 2 * stride) {
      const Shorts8 left = codes[p][0];
      const Shorts8 right = codes[p][kSquares / 4 - 1];
      StorePiece<Lanes, kWidth>(As<Words4>(vuzp1q_s16(left, right)), 0, kWidth, to);
      StorePiece<Lanes, kWidth>(As<Words4>(vuzp2q_s16(left, right)), 0, kWidth, to + stride);
    }
  }

  template <int Rows>
  TENON_INLINE void Run(const MatrixTileArgs& args, PanelWalk& walk) const {
    constexpr int kPairs = Rows / 2;
    Vector squares[kPairs][kSquares];
    const std::byte* pairs[kPairs];
    const std::byte* panel = args.weights;
    int64_t at = args.first_lane * 16;
    const int64_t end = at + args.lanes * 16;
    const auto add_lane = [&]() __attribute__((always_inline)) {
      AddLane(squares, pairs, at, panel);
      walk.prefetch.Advance(1);
      panel += kStep;
      at += 16;
    };
    TENON_UNROLL for (int p = 0; p < kPairs; ++p) pairs[p] =
        args.patches.pointers[walk.row + 2 * p];
    if (kSumsFloats<Lanes> || args.row_terms == nullptr) {
      LoadRows<1>(squares, reinterpret_cast<const std::byte*>(offsets));
      add_lane();
    } else {
      StartWithRowTerms(squares, args.row_terms + walk.row);
    }
    while (at < end) add_lane();  // NOLINT(*-infinite-loop): it advances `at`.
    if constexpr (!kSumsFloats<Lanes>) {
      if (walk.ending == Ending::kEasyCodes) {
        return StoreEasyCodes(squares, walk.output, args.output.stride);
      }
    }
    Vector sums[Rows][Vectors];
    TENON_UNROLL for (int p = 0; p < kPairs; ++p) {
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[2 * p][v] = LowHalves(squares[p][2 * v], squares[p][2 * v + 1]);
        sums[2 * p + 1][v] = HighHalves(squares[p][2 * v], squares[p][2 * v + 1]);
      }
    }
    EndTile<Lanes>(sums, args, walk);
  }

  Vector offsets[kSquares];
  Floats4 multipliers[kSquares];
  Floats4 intercepts[kSquares];
};

}  // namespace
}  // namespace tenon
