// How a tile's sums leave the registers.
#pragma once

#include "runtime/kernels/generic/vectors-inl.h"

namespace tenon {
namespace {

// Piece `index` of a vector, in pieces of `Size` bytes. With masks, at most `bytes` of it.
template <typename Simd, int Size, typename V>
TENON_INLINE void StorePiece(V vector, int index, int64_t bytes, std::byte* to) {
  if constexpr (sizeof(V) == Size && Simd::kHasMasks) {
    using Bytes __attribute__((vector_size(Size))) = int8_t;
    Simd::StoreFirst(As<Bytes>(vector), bytes, to);
  } else if constexpr (sizeof(V) == Size) {
    Store(vector, to);
  } else if constexpr (sizeof(V) > 16) {
    constexpr int kPerHalf = sizeof(V) / 2 / Size;
    StorePiece<Simd, Size>(index < kPerHalf ? Half<0>(vector) : Half<1>(vector), index % kPerHalf,
                           bytes, to);
  } else if constexpr (Size == 8) {
    Store<uint64_t>(As<Longs2>(vector)[index], to);
  } else {
    Store<uint32_t>(vector[index], to);
  }
}

// Where a tile goes. Without masks, all of its rows and columns are written.
struct TilePlace {
  std::byte* data;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

// See easy_scale.h.
template <typename Simd, typename Words, typename Floats>
TENON_INLINE Words ScaleEasily(Words sums, Floats multipliers, Floats intercepts) {
  return As<Words>(Simd::Fma(intercepts, As<Floats>(sums), multipliers));
}

enum class Narrowing : uint8_t { kAny, kEasy, kEasyThenClamp };

template <typename Simd, Narrowing Way, int Rows, int Vectors>
TENON_INLINE void StoreCodes(typename Simd::Words (&sums)[Rows][Vectors], const TileOutput& output,
                             int64_t column, TilePlace to) {
  using Words = typename Simd::Words;
  // Vectors are narrowed in fours, so a row of three takes its first one twice.
  constexpr int kRow = Vectors == 3 ? 4 : Vectors;
  constexpr int kPieceVectors = kRow < 4 ? kRow : 4;
  Words factors[Vectors];
  TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
    factors[v] = Load<Words>(output.multipliers + column * kLaneBytes + v * sizeof(Words));
    if constexpr (Way == Narrowing::kAny) {
      TENON_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = Simd::Scale(sums[r][v], factors[v]);
    }
  }
  using Floats = typename Simd::Floats;
  [[maybe_unused]] const auto low = Splat<Floats>(kEasyZero + output.codes.low);
  [[maybe_unused]] const auto high = Splat<Floats>(kEasyZero + output.codes.high);
  [[maybe_unused]] const std::byte* intercepts = output.intercepts;
  const typename Simd::Narrower narrow(output.codes);
  TENON_UNROLL for (int i = 0; i < Rows * kRow; i += 4) {
    Words four[4];
    TENON_UNROLL for (int j = 0; j < 4; ++j) {
      four[j] = sums[(i + j) / kRow % Rows][(i + j) % kRow % Vectors];
    }
    Words codes;
    if constexpr (Way == Narrowing::kAny) {
      codes = narrow(four[0], four[1], four[2], four[3]);
    } else {
      TENON_UNROLL for (int j = 0; j < 4; ++j) {
        const int v = (i + j) % Vectors;
        if (v == 0) intercepts = Afresh(intercepts);
        four[j] =
            ScaleEasily<Simd>(four[j], As<Floats>(factors[v]),
                              Load<Floats>(intercepts + column * kLaneBytes + v * sizeof(Words)));
        if constexpr (Way == Narrowing::kEasyThenClamp) {
          four[j] = As<Words>(Simd::Clamp(As<Floats>(four[j]), low, high));
        }
      }
      codes = Simd::NarrowEasily(four[0], four[1], four[2], four[3]);
    }
    TENON_UNROLL for (int j = 0; j < 4; j += kPieceVectors) {
      if (i + j >= Rows * kRow) continue;
      if (Simd::kHasMasks && (i + j) / kRow >= to.rows) return;
      StorePiece<Simd, kPieceVectors * kLanesOf<Words>>(codes, j / kPieceVectors, to.columns,
                                                        to.data + (i + j) % kRow * kLanesOf<Words>);
      if ((i + j + kPieceVectors) % kRow == 0) to.data += to.stride;
    }
  }
}

// With masks, only a tile's last vector may hang over the edge.
template <typename Lanes, int Rows, int Vectors>
TENON_INLINE void StoreSums(typename Lanes::Vector (&sums)[Rows][Vectors], TilePlace to) {
  using Vector = typename Lanes::Vector;
  TENON_UNROLL for (int r = 0; r < Rows; ++r, to.data += to.stride) {
    if (Lanes::kHasMasks && r >= to.rows) return;
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      if (Lanes::kHasMasks && v == Vectors - 1) {
        Lanes::StoreFirst(sums[r][v], to.columns - v * kLanesOf<Vector>,
                          to.data + v * sizeof(Vector));
      } else {
        Store(sums[r][v], to.data + v * sizeof(Vector));
      }
    }
  }
}

// Rows past the last repeat it, so that nothing is read beyond the addend's padding.
template <typename Lanes, int Rows, int Vectors>
TENON_INLINE void AddToSums(typename Lanes::Vector (&sums)[Rows][Vectors], const std::byte* addend,
                            int64_t stride, int64_t rows) {
  using Vector = typename Lanes::Vector;
  TENON_UNROLL for (int r = 0; r < Rows; ++r) {
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[r][v] += Load<Vector>(addend + v * sizeof(Vector));
    }
    if (r + 1 < rows) addend += stride;
  }
}

// Stores `rows` x `columns` of the sums from (`row`, `column`) on. There may be more of either.
// Without masks, a tile that hangs over the output's edge goes through `spare`, which has the size
// of the sums.
template <typename Lanes, int Rows, int Vectors>
TENON_INLINE void StoreTile(typename Lanes::Vector (&sums)[Rows][Vectors], const TileOutput& output,
                            int64_t row, int64_t column, int64_t rows, int64_t columns,
                            std::byte* spare) {
  using Vector = typename Lanes::Vector;
  constexpr int kWidth = Vectors * kLanesOf<Vector>;
  const bool codes = !kSumsFloats<Lanes> && output.multipliers != nullptr;
  const int64_t size = codes ? 1 : kLaneBytes;
  const int64_t offset = row * output.stride + column * size;
  const bool direct = Lanes::kHasMasks || (rows >= Rows && columns >= kWidth);
  const TilePlace to = {direct ? output.data + offset : spare,
                        direct ? output.stride : int64_t{sizeof(sums[0])}, rows,
                        Lesser(columns, kWidth)};
  if constexpr (kSumsFloats<Lanes>) {
    const auto low = Splat<Vector>(output.low);
    const auto high = Splat<Vector>(output.high);
    if (output.addend != nullptr) {
      AddToSums<Lanes>(sums, output.addend + offset, output.stride, rows);
    }
    if (output.low > -__builtin_inff() || output.high < __builtin_inff()) {
      TENON_UNROLL for (int r = 0; r < Rows; ++r) {
        TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
          sums[r][v] = Lanes::Clamp(sums[r][v], low, high);
        }
      }
    }
  } else {
    if (codes && Lanes::kHasEasyNarrower && output.codes.is_easy) {
      if constexpr (Lanes::kHasEasyNarrower) {
        output.codes.clamps ? StoreCodes<Lanes, Narrowing::kEasyThenClamp>(sums, output, column, to)
                            : StoreCodes<Lanes, Narrowing::kEasy>(sums, output, column, to);
      }
    } else if (codes) {
      StoreCodes<Lanes, Narrowing::kAny>(sums, output, column, to);
    }
  }
  if (!codes) StoreSums<Lanes>(sums, to);
  if (!direct) {
    CopyTileRows(spare, sizeof(sums[0]), output.data + offset, output.stride, Lesser(rows, Rows),
                 to.columns * size);
  }
}

// Where copies between registers take a vector pipe, loads share the work with them.
template <typename Lanes, int Rows, int Vectors>
TENON_INLINE void StartTile(typename Lanes::Vector (&sums)[Rows][Vectors], const TileOutput& output,
                            int64_t column) {
  using Vector = typename Lanes::Vector;
  const std::byte* offsets = output.offsets + column * kLaneBytes;
  TENON_UNROLL for (int r = 0; r < Rows; ++r) {
    if (Lanes::kByLane && r % 2 == 0) offsets = Afresh(offsets);
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] =
        Load<Vector>(offsets + v * sizeof(Vector));
  }
}

}  // namespace
}  // namespace tenon
