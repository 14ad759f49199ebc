// How Arm's matrix tiles walk down a panel. Vectors are narrow here, so a shallow product is a few
// dozen cycles for each tile, and what can be decided once for the panel is.
#pragma once

#include "runtime/kernels/arm/neon-inl.h"
#include "runtime/kernels/generic/matrix-inl.h"

namespace tenon {
namespace {

// The common ways for the sums of a whole tile to leave the registers.
enum class Ending : uint8_t { kSums, kRectified, kClamped, kEasyCodes, kAny };

TENON_INLINE Ending FloatEnding(const TileOutput& output) {
  if (output.high < __builtin_inff()) return Ending::kClamped;
  return output.low > -__builtin_inff() ? Ending::kRectified : Ending::kSums;
}

template <typename Lanes>
TENON_INLINE Ending ChooseEnding(const MatrixTileArgs& args, int64_t width) {
  const TileOutput& output = args.output;
  if (args.columns < width) return Ending::kAny;
  if constexpr (kSumsFloats<Lanes>) {
    return FloatEnding(output);
  } else {
    if (output.multipliers == nullptr) return Ending::kSums;
    return output.codes.is_easy && !output.codes.clamps ? Ending::kEasyCodes : Ending::kAny;
  }
}

// The place of the next tile.
struct PanelWalk {
  int64_t row;
  std::byte* output;
  Ending ending;
  PanelPrefetch prefetch;
};

template <typename Lanes, int Rows, int Vectors>
TENON_INLINE void EndTile(typename Lanes::Vector (&sums)[Rows][Vectors], const MatrixTileArgs& args,
                          const PanelWalk& walk) {
  using Vector = typename Lanes::Vector;
  const TileOutput& output = args.output;
  const TilePlace to = {walk.output, output.stride, Rows, Vectors * kLanesOf<Vector>};
  if constexpr (!kSumsFloats<Lanes>) {
    if (walk.ending == Ending::kEasyCodes) {
      return StoreCodes<Lanes, Narrowing::kEasy>(sums, output, 0, to);
    }
  }
  if (__builtin_expect(walk.ending == Ending::kAny, 0)) {
    alignas(Vector) std::byte spare[sizeof(sums)];
    return StoreTile<Lanes>(sums, output, walk.row, 0, args.patches.rows - walk.row, args.columns,
                            spare);
  }
  if constexpr (kSumsFloats<Lanes>) {
    if (output.addend != nullptr) {
      AddToSums<Lanes>(sums, output.addend + (to.data - output.data), to.stride, Rows);
    }
    if (walk.ending == Ending::kRectified) {
      const auto low = Splat<Vector>(output.low);
      TENON_UNROLL for (int r = 0; r < Rows; ++r) {
        TENON_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = vmaxq_f32(sums[r][v], low);
      }
      return StoreSums<Lanes>(sums, to);
    }
    if (walk.ending == Ending::kClamped) {
      const auto low = Splat<Vector>(output.low);
      const auto high = Splat<Vector>(output.high);
      TENON_UNROLL for (int r = 0; r < Rows; ++r) {
        TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
          sums[r][v] = Lanes::Clamp(sums[r][v], low, high);
        }
      }
      return StoreSums<Lanes>(sums, to);
    }
  }
  StoreSums<Lanes>(sums, to);
}

// Tiles of `Rows` while they fit, then of 4, 2 and 1. `Tile` has kWidth, kStep (the bytes of a
// lane of the panel), kLeastRows, and Run<Rows>(args, walk).
template <int Rows, typename Tile>
TENON_INLINE void WalkDown(const Tile& tile, const MatrixTileArgs& args, PanelWalk& walk) {
  const int64_t rows = args.patches.rows;
  const int64_t step = Rows * args.output.stride;
  for (; rows - walk.row >= (Rows == Tile::kLeastRows ? 1 : Rows); walk.row += Rows) {
    if (Rows == Tile::kLeastRows && rows - walk.row < Rows) walk.ending = Ending::kAny;
    tile.template Run<Rows>(args, walk);
    walk.output += step;
  }
  if constexpr (Rows > Tile::kLeastRows) WalkDown<(Rows > 4 ? 4 : Rows / 2)>(tile, args, walk);
}

template <typename Tile, int Rows>
void MultiplyArmPanel(const MatrixTileArgs& args) {
  const int tiles = static_cast<int>(args.patches.rows + Rows - 1) / Rows;
  PanelWalk walk = {0,
                    args.output.data,
                    ChooseEnding<typename Tile::Lanes>(args, Tile::kWidth),
                    {reinterpret_cast<uintptr_t>(args.weights) + args.panel_bytes,
                     (Tile::kStep + tiles - 1) / tiles}};
  const Tile tile(args, walk.ending);
  WalkDown<Rows>(tile, args, walk);
}

// Takes the inputs by lane, four to a load.
template <typename L, int Vectors>
struct ByLaneTile {
  using Lanes = L;
  using Vector = typename Lanes::Vector;
  using Reader = PanelReader<Lanes, Vectors>;
  static constexpr int kWidth = 4 * Vectors;
  static constexpr int kStep = Reader::kStep;
  static constexpr int kLeastRows = 1;

  TENON_INLINE ByLaneTile(const MatrixTileArgs& args, Ending /*ending*/)
      : first(args.first_lane * kLaneBytes),
        end(first + args.lanes * kLaneBytes),
        end_of_fours(first + args.lanes / 4 * 4 * kLaneBytes),
        has_row_terms(!kSumsFloats<Lanes> && args.row_terms != nullptr),
        starts_with_four(!has_row_terms && args.lanes >= 4),
        starts_with_one(!has_row_terms && args.lanes >= 1) {}

  template <int Rows>
  struct Sums {
    TENON_INLINE void AddFourLanes(PanelPrefetch& prefetch) {
      Vector inputs[Rows];
      TENON_UNROLL for (int r = 0; r < Rows; ++r) inputs[r] = Load<Vector>(rows[r] + at);
      MultiplyLanes<Lanes, 0>(sums, inputs, panel);
      if constexpr (kWidth == kPanelWidth) prefetch.Advance(4);
      at += 4 * kLaneBytes;
      panel.weights += 4 * kStep;
    }

    TENON_INLINE void AddLane() {
      Vector weights[Vectors];
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = panel.Read(0, v);
      TENON_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vector input = Lanes::LoadLane(rows[r] + at);
        TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
          sums[r][v] = Lanes::template MulAddLane<0>(sums[r][v], input, weights[v]);
        }
      }
      at += kLaneBytes;
      panel.weights += kStep;
    }

    TENON_INLINE void StartSegment(const std::byte* const* pointers, int64_t first) {
      TENON_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = pointers[r];
      at = first;
    }

    Vector (&sums)[Rows][Vectors];
    Reader panel;
    const std::byte* rows[Rows];
    int64_t at;
  };

  template <int Rows>
  TENON_INLINE void Run(const MatrixTileArgs& args, PanelWalk& walk) const {
    Vector sums[Rows][Vectors];
    Sums<Rows> tile = {sums, {args.weights, 0}};
    const std::byte* const* pointers = args.patches.pointers + walk.row;
    // The loads that start the sums go among the first multiplies.
    if (starts_with_four) {
      tile.StartSegment(pointers, first);
      LoadRows(sums, args.output.offsets);
      tile.AddFourLanes(walk.prefetch);
    } else if (starts_with_one) {
      tile.StartSegment(pointers, first);
      LoadRows(sums, args.output.offsets);
      tile.AddLane();
    } else {
      tile.StartSegment(pointers, first);
      has_row_terms ? StartWithRowTerms<Lanes>(sums, args, walk.row)
                    : LoadRows(sums, args.output.offsets);
    }
    for (int64_t segments = args.patches.segments;;) {
      // Written as a plain `while`, this would take two branches each time round.
      if (tile.at < end_of_fours) {
        do {
          tile.AddFourLanes(walk.prefetch);
          tile.at = Afresh(tile.at);
        } while (tile.at < end_of_fours);
      }
      while (tile.at < end) tile.AddLane();
      if (--segments <= 0) break;
      tile.StartSegment(pointers += args.patches.stride, first);
    }
    EndTile<Lanes>(sums, args, walk);
  }

  int64_t first, end, end_of_fours;  // Bytes into a segment.
  bool has_row_terms, starts_with_four, starts_with_one;
};

// `Height` is that of the widest tile.
template <typename Lanes, int Height>
MatrixTiles MakeByLaneTiles(const char* name) {
  MatrixTiles tiles = MakeRowAndColumnTiles<Lanes>(name);
  tiles.panels = {{{16, Height, MultiplyArmPanel<ByLaneTile<Lanes, 4>, Height>},
                   {8, 8, MultiplyArmPanel<ByLaneTile<Lanes, 2>, 8>},
                   {4, 8, MultiplyArmPanel<ByLaneTile<Lanes, 1>, 8>}}};
  return tiles;
}

}  // namespace
}  // namespace tenon
