#include "runtime/kernels/patches.h"

#include "runtime/base/buffer.h"

namespace tenon {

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
  for (int64_t row = 0; row < rows; ++row) pointers[row] = first + row * step;
  return CompletePatches(pointers, 0, rows, 1);
}

struct PatchFinder::Cursor {
  const std::byte* padding;
  std::byte* copies;
};

PatchFinder::PatchFinder(const FilterShape& shape, DataType type)
    : shape_(shape),
      type_(type),
      cell_bytes_(shape.groups * shape.inputs * static_cast<int64_t>(SizeOf(type))),
      cells_(shape.groups == 1 && shape.dilation[2] == 1 ? shape.kernel[2] : 1),
      segments_(Volume(shape.kernel) / cells_) {}

int64_t PatchFinder::ScratchBytes(int64_t rows) const {
  const int64_t copies = cells_ > 1 ? rows * segments_ : 0;
  return segments_ * PointerStride(rows) * sizeof(void*) +
         (1 + copies) * segment_size() * SizeOf(type_) + kTailPadding;
}

// Of `count` segments along one row of the input, the first of which starts at `cell`.
void PatchFinder::FindInRow(const std::byte* row, int64_t width, int64_t cell, int64_t count,
                            const std::byte** pointers, Cursor& cursor) const {
  const int64_t stride = shape_.stride[2];
  const auto at_edge = [&](int64_t start) -> const std::byte* {
    const int64_t begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + cells_, width);
    if (begin >= end) return cursor.padding;
    std::byte* const copy = cursor.copies;
    cursor.copies += cells_ * cell_bytes_;
    std::memcpy(copy, cursor.padding, cells_ * cell_bytes_);
    std::memcpy(copy + (begin - start) * cell_bytes_, row + begin * cell_bytes_,
                (end - begin) * cell_bytes_);
    return copy;
  };
  for (; count > 0 && cell < 0; --count, cell += stride) *pointers++ = at_edge(cell);
  for (; count > 0 && cell + (count - 1) * stride + cells_ > width; --count) {
    pointers[count - 1] = at_edge(cell + (count - 1) * stride);
  }
  const int64_t first = cell * cell_bytes_;
  const int64_t step = stride * cell_bytes_;
  for (int64_t i = 0; i < count; ++i) pointers[i] = row + first + i * step;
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
  FillPadding(type_, call.scales, segment_size(), padding);
  Cursor cursor = {padding, padding + segment_size() * size};
  for (int64_t done = 0; done < rows;) {
    const int64_t x = (first + done) % out[2];
    const int64_t line = (first + done) / out[2];
    const int64_t plane = line / out[1];
    const int64_t count = std::min(out[2] - x, rows - done);
    const std::byte** entries = pointers + done;
    for (int64_t kz = 0; kz < shape_.kernel[0]; ++kz) {
      const int64_t z = plane % out[0] * shape_.stride[0] + kz * shape_.dilation[0] - pad[0];
      for (int64_t ky = 0; ky < shape_.kernel[1]; ++ky) {
        const int64_t y = line % out[1] * shape_.stride[1] + ky * shape_.dilation[1] - pad[1];
        for (int64_t kx = 0; kx < shape_.kernel[2]; kx += cells_, entries += stride) {
          if (z < 0 || z >= in[0] || y < 0 || y >= in[1]) {
            std::fill_n(entries, count, padding);
            continue;
          }
          FindInRow(input + ((plane / out[0] * in[0] + z) * in[1] + y) * in[2] * cell_bytes_, in[2],
                    x * shape_.stride[2] + kx * shape_.dilation[2] - pad[2], count, entries,
                    cursor);
        }
      }
    }
    done += count;
  }
  return CompletePatches(pointers, stride, rows, segments_);
}

}  // namespace tenon
