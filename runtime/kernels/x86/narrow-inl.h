// Tiles for products of at most 16 columns on 64-byte vectors. A plain tile would load an input for
// every multiply and leave lanes idle. Here each column takes several neighbouring lanes of two
// vectors, which a broadcast fills with as many steps of the depth; they are added up at the end.
// It expects <immintrin.h> and tiles.h.
#pragma once

#include "runtime/kernels/generic/matrix-inl.h"

namespace tenon {
namespace {

template <int Size, typename V>
TENON_INLINE V BroadcastBytes(const void* from) {
  if constexpr (Size == 8) {
    return reinterpret_cast<V>(_mm512_set1_epi64(Load<int64_t>(from)));
  } else if constexpr (Size == 16) {
    return reinterpret_cast<V>(_mm512_broadcast_i32x4(_mm_loadu_epi8(from)));
  } else {
    return reinterpret_cast<V>(_mm512_broadcast_i64x4(_mm256_loadu_epi8(from)));
  }
}

template <typename V>
TENON_INLINE V AddAdjacent(V a, V b) {
  return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30) +
         __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

// `Steps` lanes for each column.
template <typename Lanes, int Rows, int Steps>
struct NarrowTile {
  using Vector = typename Lanes::Vector;
  using Words = typename Lanes::Words;
  static constexpr int kStepBytes = Steps * kLaneBytes;

  template <bool Ragged>
  static TENON_INLINE void Step(const std::byte* const (&rows)[Rows], int64_t at, Words kept,
                                const std::byte*& panel, Vector (&parts)[Rows][2]) {
    const auto left = Load<Vector>(panel);
    const auto right = Load<Vector>(panel + sizeof(Vector));
    panel += 2 * sizeof(Vector);
    TENON_UNROLL for (int r = 0; r < Rows; ++r) {
      const auto lanes = BroadcastBytes<kStepBytes, Words>(rows[r] + at);
      const Vector inputs = Lanes::Arrange(As<Vector>(Ragged ? lanes & kept : lanes));
      parts[r][0] = Lanes::MulAdd(parts[r][0], inputs, left);
      parts[r][1] = Lanes::MulAdd(parts[r][1], inputs, right);
    }
  }

  static TENON_INLINE void Multiply(const MatrixTileArgs& args, int64_t row,
                                    Vector (&parts)[Rows][2]) {
    const std::byte* panel = args.weights;
    const std::byte* const* pointers = args.patches.pointers + row;
    const bool ragged = kSumsFloats<Lanes> && args.last_lane_floats != 0;
    const auto kept = BroadcastBytes<kStepBytes, Words>(FirstLanesMask(args.last_lane_floats));
    const int64_t end = (args.first_lane + args.lanes - (ragged ? 1 : 0)) * kStepBytes;
    int64_t segments = args.patches.segments;
    do {
      const std::byte* rows[Rows];
      TENON_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = pointers[r];
      for (int64_t at = args.first_lane * kStepBytes; at < end; at += kStepBytes) {
        Step<false>(rows, at, kept, panel, parts);
      }
      if (ragged) Step<true>(rows, end, kept, panel, parts);
      pointers += args.patches.stride;
    } while (--segments > 0);
  }

  static TENON_INLINE void Run(const MatrixTileArgs& args, int64_t row) {
    Vector parts[Rows][2] = {};
    Multiply(args, row, parts);
    Vector sums[Rows][1];
    TENON_UNROLL for (int r = 0; r < Rows; ++r) {
      Vector sum = AddAdjacent(parts[r][0], parts[r][1]);
      TENON_UNROLL for (int left = Steps / 2; left > 1; left /= 2) sum = AddAdjacent(sum, sum);
      sums[r][0] = sum + Load<Vector>(args.output.offsets);
      if (!kSumsFloats<Lanes> && args.row_terms != nullptr) {
        sums[r][0] -= Lanes::Broadcast(args.row_terms + row + r);
      }
    }
    StoreTile<Lanes>(sums, args.output, row, 0, args.patches.rows - row, args.columns, nullptr);
  }
};

template <typename Lanes, int Steps>
void MultiplyNarrowPanel(const MatrixTileArgs& args) {
  int64_t row = 0;
  for (; args.patches.rows - row > 4; row += 8) NarrowTile<Lanes, 8, Steps>::Run(args, row);
  if (row < args.patches.rows) NarrowTile<Lanes, 4, Steps>::Run(args, row);
}

template <typename Lanes, int Width>
MatrixTiles MakeNarrowTiles(const char* name) {
  constexpr int kSteps = 2 * kLanesOf<typename Lanes::Vector> / Width;
  return {.name = name,
          .group = Lanes::kGroup * kSteps,
          .input_bytes = Lanes::kInputBytes,
          .weight_bytes = Lanes::kWeightBytes,
          .input_shift = Lanes::kInputShift,
          .panels = {{{Width, 8, MultiplyNarrowPanel<Lanes, kSteps>}}}};
}

}  // namespace
}  // namespace tenon
