#include "runtime/kernels/patches.h"

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"

namespace tenon {
namespace {

constexpr int64_t kCopyStep = 16;

// May write three more. They are addresses, since the last may lie far outside the input.
void WritePointers(const std::byte* first, int64_t step, int64_t count, const std::byte** to) {
  using Pair = uintptr_t __attribute__((vector_size(2 * sizeof(uintptr_t))));
  const auto start = reinterpret_cast<uintptr_t>(first);
  Pair low = {start, start + step};
  Pair high = low + 2 * step;
  for (int64_t i = 0; i < count; i += 4, low += 4 * step, high += 4 * step) {
    std::memcpy(to + i, &low, sizeof(low));
    std::memcpy(to + i + 2, &high, sizeof(high));
  }
}

// May read and write three more.
void CopyPointers(const std::byte* const* from, int64_t count, const std::byte** to) {
  // NOLINTNEXTLINE(bugprone-bitwise-pointer-cast): both sides have one type.
  for (int64_t i = 0; i < count; i += 4) std::memcpy(to + i, from + i, 4 * sizeof(*from));
}

// Both sides have room for a last whole step. With a `from_step` of 0, it repeats one.
std::byte* CopyInSteps(const std::byte* from, int64_t from_step, int64_t bytes, std::byte* to) {
  for (int64_t at = 0; at < bytes; at += kCopyStep, from += from_step) {
    std::memcpy(to + at, from, kCopyStep);
  }
  return to + bytes;
}

// How a run of segments along a row lies against the row's ends, which is alike in every row.
class SegmentRun {
 public:
  // `count` segments of `cells` cells, `stride` apart, from cell `start` of a row of `width`.
  SegmentRun(int64_t start, int64_t count, int64_t stride, int64_t cells, int64_t width,
             int64_t cell_bytes)
      : step_(stride * cell_bytes), count_(count), inside_end_(count), end_(count) {
    const auto cell = [&](int64_t index) { return start + index * stride; };
    while (begin_ < count && cell(begin_) + cells <= 0) ++begin_;
    inside_begin_ = begin_;
    while (inside_begin_ < count && cell(inside_begin_) < 0) ++inside_begin_;
    while (end_ > inside_begin_ && cell(end_ - 1) >= width) --end_;
    inside_end_ = end_;
    while (inside_end_ > inside_begin_ && cell(inside_end_ - 1) + cells > width) --inside_end_;
    const auto edge = [&](int64_t first, int64_t end) {
      const int64_t from = std::max<int64_t>(cell(first), 0);
      const int64_t to = std::min(cell(end - 1) + cells, width);
      return Edge{(from - cell(first)) * cell_bytes, from * cell_bytes, (to - from) * cell_bytes,
                  (cell(end - 1) + cells - to) * cell_bytes};
    };
    left_ = edge(begin_, inside_begin_);
    right_ = edge(inside_end_, end_);
    inside_ = cell(inside_begin_) * cell_bytes;
  }

  // Moves `copies` past what it writes there.
  void Point(const std::byte* row, const std::byte* padding, const std::byte** pointers,
             std::byte*& copies) const {
    for (int64_t i = 0; i < begin_; ++i) pointers[i] = padding;
    if (begin_ < inside_begin_) {
      WritePointers(copies, step_, inside_begin_ - begin_, pointers + begin_);
      copies = left_.Copy(row, padding, copies);
    }
    if (inside_begin_ < inside_end_) {
      WritePointers(row + inside_, step_, inside_end_ - inside_begin_, pointers + inside_begin_);
    }
    if (inside_end_ < end_) {
      WritePointers(copies, step_, end_ - inside_end_, pointers + inside_end_);
      copies = right_.Copy(row, padding, copies);
    }
    for (int64_t i = end_; i < count_; ++i) pointers[i] = padding;
  }

 private:
  // In bytes: padding, a part of the row, and padding again.
  struct Edge {
    std::byte* Copy(const std::byte* row, const std::byte* padding, std::byte* to) const {
      to = CopyInSteps(padding, 0, before, to);
      to = CopyInSteps(row + offset, kCopyStep, size, to);
      return CopyInSteps(padding, 0, after, to);
    }

    int64_t before, offset, size, after;
  };

  int64_t step_;
  int64_t count_;
  // The segments that touch the row, and those that lie wholly in it.
  int64_t begin_ = 0;
  int64_t inside_begin_;
  int64_t inside_end_;
  int64_t end_;
  int64_t inside_;  // The offset of the first of the latter.
  Edge left_;
  Edge right_;
};

}  // namespace

void FillPadding(DataType type, const DynamicScale* scale, int64_t count, std::byte* to) {
  if (type == DataType::kInt16) {
    std::fill_n(reinterpret_cast<int16_t*>(to), count, static_cast<int16_t>(scale->zero_point));
  } else {
    std::memset(to, type == DataType::kInt8 ? scale->zero_point : 0, count * SizeOf(type));
  }
}

Patches CompletePatches(const std::byte** pointers, int64_t stride, int64_t rows,
                        int64_t segments) {
  for (int64_t segment = 0; segment < segments; ++segment) {
    const std::byte** const end = pointers + segment * stride + rows;
    std::fill_n(end, kMaxTileHeight - 1, end[-1]);
  }
  return {pointers, stride, rows, segments};
}

Patches MatrixPatches(const std::byte* first, int64_t step, int64_t rows,
                      const std::byte** pointers) {
  WritePointers(first, step, rows, pointers);
  return CompletePatches(pointers, 0, rows, 1);
}

int64_t PairedBytes(const MatrixTiles& tiles, int64_t rows, int64_t depth) {
  return RoundUp(rows, 2) * (RoundUp(depth, tiles.group) + tiles.group) * tiles.input_bytes;
}

Patches PairPatches(const MatrixTiles& tiles, const Patches& patches, int64_t size,
                    std::byte* pairs, const std::byte** pointers) {
  const int64_t stride = PairedBytes(tiles, 2, patches.segments * size);
  tiles.pair_rows(patches, size, pairs, stride);
  // Tiles read only the even rows' pointers.
  return MatrixPatches(pairs, stride / 2, patches.rows, pointers);
}

PatchFinder::PatchFinder(const FilterShape& shape, DataType type)
    : shape_(shape),
      type_(type),
      cell_bytes_(shape.groups * shape.inputs * static_cast<int64_t>(SizeOf(type))),
      cells_(shape.groups == 1 && shape.dilation[2] == 1 ? shape.kernel[2] : 1),
      segments_(Volume(shape.kernel) / cells_) {}

int64_t PatchFinder::ScratchBytes(int64_t rows) const {
  const int64_t copies = cells_ > 1 ? rows * segments_ : 0;
  return segments_ * PointerStride(rows) * sizeof(void*) +
         ((1 + copies) * segment_size() + kCopyStep) * SizeOf(type_) + kTailPadding;
}

Patches PatchFinder::Find(const Placement& placement, const FilterCall& call, int64_t group,
                          int64_t first, int64_t rows, std::byte* scratch) const {
  auto* const pointers = reinterpret_cast<const std::byte**>(scratch);
  const int64_t size = static_cast<int64_t>(SizeOf(type_));
  const std::byte* const input = call.input + group * shape_.inputs * size;
  const auto& [images, in, out, pad] = placement;
  constexpr Extent3 kOnes = {1, 1, 1};
  if (shape_.kernel == kOnes && shape_.stride == kOnes && in == out && pad == Extent3{}) {
    return MatrixPatches(input + first * cell_bytes_, cell_bytes_, rows, pointers);
  }
  const int64_t stride = PointerStride(rows);
  std::byte* const padding = scratch + segments_ * stride * sizeof(void*);
  FillPadding(type_, call.scales, segment_size() + kCopyStep, padding);
  std::byte* copies = padding + (segment_size() + kCopyStep) * size;
  const int64_t line = first / out[2];
  int64_t image = line / out[1] / out[0];
  Extent3 cell = {line / out[1] % out[0], line % out[1], first % out[2]};
  const int64_t pieces = shape_.kernel[2] / cells_;
  for (int64_t done = 0; done < rows;) {
    const int64_t count = std::min(out[2] - cell[2], rows - done);
    // Most of a whole line's segments are those of the line above, further down the kernel.
    const bool follows_line =
        count == out[2] && done >= count && cell[1] > 0 && shape_.dilation[1] == 1;
    for (int64_t kx = 0; kx < pieces; ++kx) {
      const SegmentRun run(cell[2] * shape_.stride[2] + kx * shape_.dilation[2] - pad[2], count,
                           shape_.stride[2], cells_, in[2], cell_bytes_);
      const std::byte** entries = pointers + kx * stride + done;
      for (int64_t kz = 0; kz < shape_.kernel[0]; ++kz) {
        const int64_t z = cell[0] * shape_.stride[0] + kz * shape_.dilation[0] - pad[0];
        for (int64_t ky = 0; ky < shape_.kernel[1]; ++ky, entries += pieces * stride) {
          if (follows_line && ky + shape_.stride[1] < shape_.kernel[1]) {
            CopyPointers(entries + shape_.stride[1] * pieces * stride - count, count, entries);
            continue;
          }
          const int64_t y = cell[1] * shape_.stride[1] + ky * shape_.dilation[1] - pad[1];
          if (z < 0 || z >= in[0] || y < 0 || y >= in[1]) {
            WritePointers(padding, 0, count, entries);
            continue;
          }
          const int64_t row = (image * in[0] + z) * in[1] + y;
          run.Point(input + row * in[2] * cell_bytes_, padding, entries, copies);
        }
      }
    }
    done += count;
    cell[2] = 0;
    if (++cell[1] < out[1]) continue;
    cell[1] = 0;
    if (++cell[0] < out[0]) continue;
    cell[0] = 0;
    ++image;
  }
  return CompletePatches(pointers, stride, rows, segments_);
}

}  // namespace tenon
