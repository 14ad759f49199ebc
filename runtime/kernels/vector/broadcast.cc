#include "runtime/kernels/vector/broadcast.h"

#include <algorithm>
#include <cstring>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/vector/plain_loops.h"

namespace tenon {
namespace {

constexpr int64_t kBroadcastBlock = 1024;

}  // namespace

// One operand's part of a block, made contiguous.
class BroadcastPlan::Expansion {
 public:
  // Either each row of the block is the same row of the source, or it repeats one element.
  const void* Of(const std::byte* source, int64_t size, bool rows_differ, bool columns_differ,
                 int64_t rows, int64_t columns) {
    const int64_t wanted = rows * columns * size;
    if (source == source_ && wanted <= filled_) return bytes_;
    source_ = source;
    filled_ = wanted;
    if (!columns_differ) {
      RepeatElements(source, size, rows_differ ? rows : 1, rows_differ ? columns : rows * columns,
                     bytes_);
      return bytes_;
    }
    std::memcpy(bytes_, source, columns * size);
    for (int64_t done = columns * size; done < wanted; done *= 2) {
      std::memcpy(bytes_ + done, bytes_, std::min(done, wanted - done));
    }
    return bytes_;
  }

 private:
  alignas(kAlignment) std::byte bytes_[kBroadcastBlock * sizeof(int64_t) + kTailPadding];
  const std::byte* source_ = nullptr;
  int64_t filled_ = 0;
};

BroadcastPlan::BroadcastPlan(std::span<const TensorInfo> inputs, const TensorInfo& output,
                             double cycles)
    : input_count_(inputs.size()), output_element_size_(SizeOf(output.type)) {
  for (size_t i = 0; i < input_count_; ++i) element_sizes_[i] = SizeOf(inputs[i].type);
  Offsets passed = element_sizes_;
  std::vector<Axis> axes;
  for (size_t back = 1; back <= output.shape.size(); ++back) {
    Axis axis = {output.shape[output.shape.size() - back]};
    if (axis.size == 1) continue;
    bool merges = !axes.empty();
    for (size_t i = 0; i < input_count_; ++i) {
      const TensorShape& shape = inputs[i].shape;
      if (back <= shape.size() && shape[shape.size() - back] != 1) {
        axis.strides[i] = passed[i];
        passed[i] *= axis.size;
      }
      merges = merges && axis.strides[i] == axes.back().strides[i] * axes.back().size;
    }
    if (merges) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  columns_ = axes.empty() ? Axis{1, element_sizes_} : axes[0];
  if (axes.size() > 1) rows_ = axes[1];
  if (axes.size() > 2) outer_.assign(axes.begin() + 2, axes.end());
  flat_ = axes.size() <= 1 && columns_.strides == element_sizes_;

  block_rows_ = std::clamp<int64_t>(kBroadcastBlock / columns_.size, 1, rows_.size);
  for (size_t i = 0; i < input_count_; ++i) {
    contiguous_[i] = columns_.strides[i] != 0 && (block_rows_ == 1 || rows_.strides[i] != 0);
  }
  blocks_ = NumElements(output.shape) / (rows_.size * columns_.size) *
            DivideRoundingUp(rows_.size, block_rows_) *
            DivideRoundingUp(columns_.size, kBroadcastBlock);
  block_cycles_ = static_cast<int64_t>(cycles * NumElements(output.shape) / blocks_);
}

void BroadcastPlan::Run(const void* const* inputs, void* output, ThreadPool* pool,
                        Loop loop) const {
  if (flat_ && blocks_ == 1) return loop(inputs, output, columns_.size);
  ParallelFor(pool, blocks_, block_cycles_, [&](int64_t begin, int64_t end) {
    if (flat_) return RunFlat(inputs, static_cast<std::byte*>(output), begin, end, loop);
    RunBlocks(inputs, static_cast<std::byte*>(output), begin, end, loop);
  });
}

void BroadcastPlan::RunFlat(const void* const* inputs, std::byte* output, int64_t begin,
                            int64_t end, Loop loop) const {
  const int64_t first = begin * kBroadcastBlock;
  std::array<const void*, kMaxInputs> sources = {};
  for (size_t i = 0; i < input_count_; ++i) {
    sources[i] = static_cast<const std::byte*>(inputs[i]) + first * element_sizes_[i];
  }
  loop(sources.data(), output + first * output_element_size_,
       std::min(end * kBroadcastBlock, columns_.size) - first);
}

void BroadcastPlan::RunBlocks(const void* const* inputs, std::byte* output, int64_t begin,
                              int64_t end, Loop loop) const {
  const int64_t across = DivideRoundingUp(columns_.size, kBroadcastBlock);
  const int64_t down = DivideRoundingUp(rows_.size, block_rows_);
  int64_t column = begin % across * kBroadcastBlock;
  int64_t row = begin / across % down * block_rows_;
  int64_t plane = begin / across / down;
  Offsets offsets = PlaneOffsets(plane);
  output += ((plane * rows_.size + row) * columns_.size + column) * output_element_size_;

  std::array<Expansion, kMaxInputs> expansions;
  std::array<const void*, kMaxInputs> sources = {};
  for (int64_t block = begin; block < end; ++block) {
    const int64_t rows = std::min(block_rows_, rows_.size - row);
    const int64_t columns = std::min(kBroadcastBlock, columns_.size - column);
    for (size_t i = 0; i < input_count_; ++i) {
      const std::byte* source = static_cast<const std::byte*>(inputs[i]) + offsets[i] +
                                row * rows_.strides[i] + column * columns_.strides[i];
      sources[i] = contiguous_[i]
                       ? source
                       : expansions[i].Of(source, element_sizes_[i], rows_.strides[i] != 0,
                                          columns_.strides[i] != 0, rows, columns);
    }
    loop(sources.data(), output, rows * columns);
    output += rows * columns * output_element_size_;
    column = column + columns < columns_.size ? column + columns : 0;
    if (column == 0) row += rows;
    if (row == rows_.size) {
      row = 0;
      offsets = PlaneOffsets(++plane);
    }
  }
}

BroadcastPlan::Offsets BroadcastPlan::PlaneOffsets(int64_t plane) const {
  Offsets offsets = {};
  for (const Axis& axis : outer_) {
    for (size_t i = 0; i < input_count_; ++i) offsets[i] += plane % axis.size * axis.strides[i];
    plane /= axis.size;
  }
  return offsets;
}

}  // namespace tenon
