// Matrix tiles: a few rows of the input times a panel of weights, summed in registers.
#pragma once

#include "runtime/kernels/generic/output-inl.h"

namespace tenon {
namespace {

// Brings the next panel into the L2 cache, spread evenly over the work on this one.
struct PanelPrefetch {
  TENON_INLINE void Advance(int lanes) {
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(*-int-to-ptr)
    next += step * lanes;
  }

  uintptr_t next;  // It runs past the last panel.
  int64_t step;
};

template <typename Lanes, int Vectors>
struct PanelReader {
  using Vector = typename Lanes::Vector;
  static constexpr int kPanelVectors = std::min(Vectors, kPanelWidth / kLanesOf<Vector>);
  static constexpr int kVectorBytes = kLanesOf<Vector> * Lanes::kGroup * Lanes::kWeightBytes;
  static constexpr int kStep = kPanelVectors * kVectorBytes;

  TENON_INLINE Vector Read(int lane, int v) const {
    return Lanes::LoadWeights(weights + lane * kStep + v / kPanelVectors * panel_bytes +
                              v % kPanelVectors * kVectorBytes);
  }

  const std::byte* weights;
  int64_t panel_bytes;
};

template <typename Lanes, int Lane, int Rows, int Vectors>
TENON_INLINE void MultiplyLanes(typename Lanes::Vector (&sums)[Rows][Vectors],
                                const typename Lanes::Vector (&inputs)[Rows],
                                const PanelReader<Lanes, Vectors>& panel) {
  TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
    const auto weights = panel.Read(Lane, v);
    TENON_UNROLL for (int r = 0; r < Rows; ++r) {
      sums[r][v] = Lanes::template MulAddLane<Lane>(sums[r][v], inputs[r], weights);
    }
  }
  if constexpr (Lane < 3) MultiplyLanes<Lanes, Lane + 1>(sums, inputs, panel);
}

template <typename Lanes, int Rows, int Vectors>
TENON_INLINE void MultiplySegment(typename Lanes::Vector (&sums)[Rows][Vectors],
                                  const std::byte* const* pointers, int64_t at, int64_t end,
                                  PanelReader<Lanes, Vectors>& panel, PanelPrefetch& prefetch) {
  using Vector = typename Lanes::Vector;
  constexpr bool kPrefetches = Rows > 1 && Vectors > 1 && Vectors * kLanesOf<Vector> >= kPanelWidth;
  const std::byte* rows[Rows];
  TENON_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = pointers[r];
  if constexpr (Lanes::kByLane) {
    for (; at + 4 * kLaneBytes <= end; at += 4 * kLaneBytes, panel.weights += 4 * panel.kStep) {
      Vector inputs[Rows];
      TENON_UNROLL for (int r = 0; r < Rows; ++r) inputs[r] = Load<Vector>(rows[r] + at);
      MultiplyLanes<Lanes, 0>(sums, inputs, panel);
      if constexpr (kPrefetches) prefetch.Advance(4);
    }
  }
  for (; at < end; at += kLaneBytes, panel.weights += panel.kStep) {
    Vector weights[Vectors];
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = panel.Read(0, v);
    TENON_UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector inputs = Lanes::Arrange(Lanes::Broadcast(rows[r] + at));
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = Lanes::MulAdd(sums[r][v], inputs, weights[v]);
      }
    }
    if constexpr (kPrefetches && !Lanes::kByLane) prefetch.Advance(1);
  }
}

template <typename Lanes, typename Vector, int Rows, int Vectors>
TENON_INLINE void StartWithRowTerms(Vector (&sums)[Rows][Vectors], const MatrixTileArgs& args,
                                    int64_t row) {
  TENON_UNROLL for (int r = 0; r < Rows; ++r) {
    const auto term = Lanes::Broadcast(args.row_terms + row + r);
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = Load<Vector>(args.output.offsets + v * sizeof(Vector)) - term;
    }
  }
}

template <typename Lanes, int Rows, int Vectors>
struct LaneTile {
  static constexpr int kStep = PanelReader<Lanes, Vectors>::kStep;

  static TENON_INLINE void Run(const MatrixTileArgs& args, int64_t row, PanelPrefetch& prefetch) {
    using Vector = typename Lanes::Vector;
    Vector sums[Rows][Vectors];
    alignas(Vector) std::byte spare[sizeof(sums)];
    const int64_t rows = args.patches.rows - row;
    if (kSumsFloats<Lanes> || args.row_terms == nullptr) {
      StartTile<Lanes>(sums, args.output, 0);
    } else {
      StartWithRowTerms<Lanes>(sums, args, row);
    }
    PanelReader<Lanes, Vectors> panel = {args.weights, args.panel_bytes};
    const std::byte* const* pointers = args.patches.pointers + row;
    int64_t segments = args.patches.segments;
    do {
      MultiplySegment<Lanes>(sums, pointers, args.first_lane * kLaneBytes,
                             (args.first_lane + args.lanes) * kLaneBytes, panel, prefetch);
      pointers += args.patches.stride;
    } while (--segments > 0);
    StoreTile<Lanes>(sums, args.output, row, 0, rows, args.columns, spare);
  }
};

// Tiles of the full height, then the least of three heights that covers the rest.
template <template <typename, int, int> typename Tile, typename Lanes, int Rows, int Vectors>
void MultiplyPanel(const MatrixTileArgs& args) {
  constexpr int kSpan = std::max(Vectors * kLanesOf<typename Lanes::Vector> / kPanelWidth, 1);
  constexpr int kLower = Rows > 4 ? 4 : 2;
  const int64_t rows = args.patches.rows;
  // The tiles take turns to fetch each of the next panels.
  const int turn = std::max(static_cast<int>(rows + Rows - 1) / Rows / kSpan, 1);
  uintptr_t next = reinterpret_cast<uintptr_t>(args.weights) + kSpan * args.panel_bytes;
  PanelPrefetch prefetch = {next, (Tile<Lanes, Rows, Vectors>::kStep + turn - 1) / turn};
  int64_t row = 0;
  for (int left = turn; rows - row > kLower; row += Rows) {
    Tile<Lanes, Rows, Vectors>::Run(args, row, prefetch);
    if (kSpan > 1 && --left == 0) {
      prefetch.next = next += args.panel_bytes;
      left = turn;
    }
  }
  if (kLower > 2 && rows - row > 2) {
    Tile<Lanes, kLower, Vectors>::Run(args, row, prefetch);
  } else if (rows > row) {
    Tile<Lanes, 2, Vectors>::Run(args, row, prefetch);
  }
}

template <typename Lanes>
void MultiplyRow(const MatrixTileArgs& args) {
  constexpr int kVectors = kMaxSpan * kPanelWidth / kLanesOf<typename Lanes::Vector>;
  PanelPrefetch prefetch = {reinterpret_cast<uintptr_t>(args.weights), 0};
  LaneTile<Lanes, 1, kVectors>::Run(args, 0, prefetch);
}

// Dot products of kMaxTileHeight rows with one column.
template <typename Lanes>
TENON_INLINE void SumColumn(const MatrixTileArgs& args, int64_t row,
                            typename Lanes::Vector (&sums)[kMaxTileHeight]) {
  using Vector = typename Lanes::Vector;
  constexpr int kWeightLane = Lanes::kGroup * Lanes::kWeightBytes;
  const int64_t rest = args.lanes % kLanesOf<Vector>;
  const int64_t end = (args.first_lane + args.lanes - rest) * kLaneBytes;
  const std::byte* column = args.weights;
  for (int64_t segment = 0; segment < args.patches.segments; ++segment) {
    const std::byte* const* rows = args.patches.pointers + segment * args.patches.stride + row;
    for (int64_t at = args.first_lane * kLaneBytes; at < end; at += sizeof(Vector)) {
      const Vector weights = Lanes::LoadWeights(column);
      column += kLanesOf<Vector> * kWeightLane;
      TENON_UNROLL for (int r = 0; r < kMaxTileHeight; ++r) {
        sums[r] = Lanes::MulAdd(sums[r], Lanes::Arrange(Load<Vector>(rows[r] + at)), weights);
      }
    }
    if (rest == 0) continue;
    Vector weights = Lanes::LoadWeights(column);
    column += rest * kWeightLane;
    weights = KeepFirst<Lanes>(weights, rest);
    TENON_UNROLL for (int r = 0; r < kMaxTileHeight; ++r) {
      Vector inputs = Load<Vector>(rows[r] + end);
      // A NaN would outlive its weight of 0.
      if constexpr (kSumsFloats<Lanes>) inputs = KeepFirst<Lanes>(inputs, rest);
      sums[r] = Lanes::MulAdd(sums[r], Lanes::Arrange(inputs), weights);
    }
  }
}

// Integer totals are stored next to each other, up to a multiple of kMaxTileHeight.
template <typename Lanes>
void MultiplyColumn(const MatrixTileArgs& args) {
  const TileOutput output = args.output;
  for (int64_t row = 0; row < args.patches.rows; row += kMaxTileHeight) {
    typename Lanes::Vector sums[kMaxTileHeight] = {};
    SumColumn<Lanes>(args, row, sums);
    TENON_UNROLL for (int r = 0; r < kMaxTileHeight; r += 4) {
      auto totals = Lanes::Totals(sums[r], sums[r + 1], sums[r + 2], sums[r + 3]);
      std::byte* const to = output.data + (row + r) * output.stride;
      if constexpr (kSumsFloats<Lanes>) {
        const int64_t count = Lesser(args.patches.rows - row - r, 4);
        totals += Load<float>(output.offsets);
        for (int i = 0; i < count && output.addend != nullptr; ++i) {
          totals[i] += Load<float>(output.addend + (row + r + i) * output.stride);
        }
        totals = totals < output.low ? output.low : totals;
        totals = totals > output.high ? output.high : totals;
        TENON_UNROLL for (int i = 0; i < 4; ++i) {
          if (i < count) Store<float>(totals[i], to + i * output.stride);
        }
      } else {
        Store(totals, to);
      }
    }
  }
}

template <typename Lanes>
MatrixTiles MakeRowAndColumnTiles(const char* name) {
  MatrixTiles tiles = {name, Lanes::kGroup, Lanes::kInputBytes, Lanes::kWeightBytes,
                       Lanes::kInputShift};
  tiles.row = MultiplyRow<Lanes>;
  // Int16 weights have their zero points taken off, so they need no sums of the rows.
  if constexpr (Lanes::kWeightBytes != 2) tiles.column = MultiplyColumn<Lanes>;
  return tiles;
}

// For vectors as wide as a panel, of which there are 32.
template <typename Lanes>
MatrixTiles MakeSpanningTiles(const char* name) {
  MatrixTiles tiles = MakeRowAndColumnTiles<Lanes>(name);
  tiles.panels[0] = {kPanelWidth, 8, MultiplyPanel<LaneTile, Lanes, 8, 1>};
  tiles.spans = {{{2 * kPanelWidth, 8, MultiplyPanel<LaneTile, Lanes, 8, 2>},
                  {3 * kPanelWidth, 8, MultiplyPanel<LaneTile, Lanes, 8, 3>},
                  {4 * kPanelWidth, 6, MultiplyPanel<LaneTile, Lanes, 6, 4>}}};
  return tiles;
}

// `Height` is that of the widest tile, and `NarrowHeight` that of the others.
template <typename Lanes, int Height, int NarrowHeight>
MatrixTiles MakeMatrixTiles(const char* name) {
  constexpr int kVectors = kPanelWidth / kLanesOf<typename Lanes::Vector>;
  MatrixTiles tiles = MakeRowAndColumnTiles<Lanes>(name);
  tiles.panels[0] = {kPanelWidth, Height, MultiplyPanel<LaneTile, Lanes, Height, kVectors>};
  tiles.panels[1] = {kPanelWidth / 2, NarrowHeight,
                     MultiplyPanel<LaneTile, Lanes, NarrowHeight, kVectors / 2>};
  return tiles;
}

}  // namespace
}  // namespace tenon
