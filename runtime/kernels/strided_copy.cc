#include "runtime/kernels/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runtime/base/arithmetic.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/vector/loops.h"
#include "runtime/tensor/tensor_info.h"

namespace tenon {
namespace {

using CopyAxis = StridedCopy::Axis;

// Both architectures' baselines have 16-byte vectors, and a copy gains little from wider ones.
constexpr int kCopyVectorBytes = 16;

// Two overlapping moves cover any size from kPiece to twice that.
template <size_t kPiece>
void CopyBothEnds(const std::byte* source, std::byte* target, size_t size) {
  std::memcpy(target, source, kPiece);
  std::memcpy(target + size - kPiece, source + size - kPiece, kPiece);
}

template <size_t kSize>
void CopyExactly(const std::byte* source, std::byte* target, size_t /*size*/) {
  std::memcpy(target, source, kSize);
}

void CopyAnySize(const std::byte* source, std::byte* target, size_t size) {
  std::memcpy(target, source, size);
}

template <void (*kCopyBlock)(const std::byte*, std::byte*, size_t)>
void CopyBlocks(const std::byte* source, std::byte* target, CopyAxis rows, CopyAxis columns,
                size_t block) {
  for (int64_t r = 0; r < rows.size; ++r, source += rows.source, target += rows.target) {
    for (int64_t c = 0; c < columns.size; ++c) {
      kCopyBlock(source + c * columns.source, target + c * columns.target, block);
    }
  }
}

template <typename T>
struct CopyVector {
  static constexpr int kLanes = kCopyVectorBytes / sizeof(T);
  using Type __attribute__((vector_size(kCopyVectorBytes))) = T;

  // Alternates the lanes of a and b, from lane kFirst on.
  template <int kFirst, size_t... kLane>
  static Type Zip(Type a, Type b, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
  }

  // A square of kLanes vectors.
  static void Transpose(const std::byte* source, int64_t source_step, std::byte* target,
                        int64_t target_step) {
    Type now[kLanes];
    Type next[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) std::memcpy(&now[i], source + i * source_step, sizeof(Type));
    constexpr auto kAll = std::make_index_sequence<kLanes>();
#pragma GCC unroll 4
    for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
      for (int i = 0; i < kLanes / 2; ++i) {
        next[2 * i] = Zip<0>(now[i], now[i + kLanes / 2], kAll);
        next[2 * i + 1] = Zip<kLanes / 2>(now[i], now[i + kLanes / 2], kAll);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) now[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) std::memcpy(target + i * target_step, &now[i], sizeof(Type));
  }
};

// Rows lie together in the source and columns in the target. There are at least kLanes of
// each; a last tile that would hang over the edge is moved back, and repeats some work.
template <typename T>
void TransposeTiles(const std::byte* source, std::byte* target, CopyAxis rows, CopyAxis columns,
                    size_t /*block*/) {
  constexpr int kLanes = CopyVector<T>::kLanes;
  for (int64_t column = 0; column < columns.size; column += kLanes) {
    const int64_t c = std::min(column, columns.size - kLanes);
    for (int64_t row = 0; row < rows.size; row += kLanes) {
      const int64_t r = std::min(row, rows.size - kLanes);
      CopyVector<T>::Transpose(source + r * rows.source + c * columns.source, columns.source,
                               target + r * rows.target + c * columns.target, rows.target);
    }
  }
}

void InterleaveColumns(const std::byte* source, std::byte* target, CopyAxis rows, CopyAxis columns,
                       size_t block) {
  ActiveLoops().interleave(source, columns.source, static_cast<int>(columns.size), block, target,
                           rows.size);
}

template <typename T>
void FillRows(const std::byte* source, std::byte* target, CopyAxis rows, CopyAxis columns,
              size_t /*block*/) {
  constexpr int kLanes = CopyVector<T>::kLanes;
  for (int64_t r = 0; r < rows.size; ++r, source += rows.source, target += rows.target) {
    T value;
    std::memcpy(&value, source, sizeof(T));
    const auto repeated = typename CopyVector<T>::Type{} + value;
    for (int64_t c = 0; c < columns.size; c += kLanes) {
      std::memcpy(target + std::min(c, columns.size - kLanes) * sizeof(T), &repeated,
                  kCopyVectorBytes);
    }
  }
}

template <typename T>
StridedCopy::PlaneFunction ChooseElementPlane(CopyAxis rows, CopyAxis columns) {
  constexpr int kLanes = CopyVector<T>::kLanes;
  constexpr int64_t kSize = sizeof(T);
  if (columns.target != kSize) return CopyBlocks<CopyExactly<kSize>>;
  if (columns.source == 0 && columns.size >= kLanes) return FillRows<T>;
  if (rows.source == kSize && rows.size >= kLanes) {
    if (columns.size >= kLanes) return TransposeTiles<T>;
    const bool are_pixels = rows.target == columns.size * kSize && (kSize == 1 || kSize == 4);
    if (are_pixels && (columns.size == 2 || columns.size == 3)) return InterleaveColumns;
  }
  return CopyBlocks<CopyExactly<kSize>>;
}

StridedCopy::PlaneFunction ChoosePlane(size_t block, CopyAxis rows, CopyAxis columns) {
  if (block == 1) return ChooseElementPlane<uint8_t>(rows, columns);
  if (block == 2) return ChooseElementPlane<uint16_t>(rows, columns);
  if (block == 4) return ChooseElementPlane<uint32_t>(rows, columns);
  if (block == 8) return ChooseElementPlane<uint64_t>(rows, columns);
  if (block < 4) return CopyBlocks<CopyBothEnds<2>>;
  if (block < 8) return CopyBlocks<CopyBothEnds<4>>;
  if (block <= 16) return CopyBlocks<CopyBothEnds<8>>;
  if (block <= 32) return CopyBlocks<CopyBothEnds<16>>;
  if (block <= 64) return CopyBlocks<CopyBothEnds<32>>;
  if (block <= 128) return CopyBlocks<CopyBothEnds<64>>;
  return CopyBlocks<CopyAnySize>;
}

}  // namespace

StridedCopy::StridedCopy(size_t element_size, std::span<const int64_t> shape, Layout source,
                         Layout target)
    : block_(element_size),
      source_offset_(source.offset * element_size),
      target_offset_(target.offset * element_size) {
  constexpr int64_t kStripBytes = 16 << 10;
  if (NumElements(shape) == 0) {
    source_offset_ = target_offset_ = 0;
    return;
  }
  const auto size = static_cast<int64_t>(element_size);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    Axis axis = {shape[i], source.strides[i] * size, target.strides[i] * size};
    if (!outer_.empty() && outer_.back().source == axis.size * axis.source &&
        outer_.back().target == axis.size * axis.target) {
      axis.size *= outer_.back().size;
      outer_.pop_back();
    }
    outer_.push_back(axis);
  }
  const auto take = [&](std::vector<Axis>::iterator which) {
    const Axis axis = *which;
    outer_.erase(which);
    return axis;
  };
  if (!outer_.empty() && outer_.back().source == size && outer_.back().target == size) {
    block_ *= take(outer_.end() - 1).size;
  }
  if (!outer_.empty()) columns_ = take(outer_.end() - 1);
  if (!outer_.empty()) {
    // An axis that lies together in the source keeps a transposition within a few cache lines.
    const auto together = std::ranges::find(outer_, static_cast<int64_t>(block_), &Axis::source);
    rows_ = take(together == outer_.end() ? outer_.end() - 1 : together);
  }
  copy_plane_ = ChoosePlane(block_, rows_, columns_);
  const int64_t line_rows = std::max<int64_t>(1, 64 / block_);
  strip_rows_ = RoundUp(DivideRoundingUp(kStripBytes, columns_.size * block_), line_rows);
  // The last strip takes the remainder, so that none is shorter than a tile.
  strips_ = strips_per_plane_ = std::max<int64_t>(1, rows_.size / strip_rows_);
  for (const Axis& axis : outer_) strips_ *= axis.size;
}

void StridedCopy::operator()(const void* source, void* target, ThreadPool* pool) const {
  const auto* from = static_cast<const std::byte*>(source) + source_offset_;
  auto* to = static_cast<std::byte*>(target) + target_offset_;
  const int64_t cycles = std::min(strip_rows_, rows_.size) * columns_.size * (block_ / 16 + 1);
  ParallelFor(pool, strips_, cycles,
              [&](int64_t begin, int64_t end) { CopyStrips(from, to, begin, end); });
}

void StridedCopy::CopyStrips(const std::byte* source, std::byte* target, int64_t begin,
                             int64_t end) const {
  std::array<int64_t, 2 * kMaxRank> index;
  int64_t strip = begin % strips_per_plane_;
  int64_t plane = begin / strips_per_plane_;
  for (size_t i = outer_.size(); i-- > 0; plane /= outer_[i].size) {
    index[i] = plane % outer_[i].size;
    source += index[i] * outer_[i].source;
    target += index[i] * outer_[i].target;
  }
  for (int64_t left = end - begin; left > 0; --left) {
    const int64_t first = strip * strip_rows_;
    const bool last = ++strip == strips_per_plane_;
    const Axis rows = {last ? rows_.size - first : strip_rows_, rows_.source, rows_.target};
    copy_plane_(source + first * rows.source, target + first * rows.target, rows, columns_, block_);
    if (!last) continue;
    strip = 0;
    for (size_t i = outer_.size(); i-- > 0;) {
      const int64_t step = ++index[i] < outer_[i].size ? 1 : 1 - outer_[i].size;
      source += step * outer_[i].source;
      target += step * outer_[i].target;
      if (step == 1) break;
      index[i] = 0;
    }
  }
}

}  // namespace tenon
