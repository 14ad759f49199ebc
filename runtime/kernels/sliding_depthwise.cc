#include "runtime/kernels/sliding_depthwise.h"

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/base/caches.h"
#include "runtime/base/parallel.h"

namespace tenon {
namespace {

constexpr int64_t kMaxSlidingRows = 32;
// Two rows of outputs and their four of inputs.
constexpr int64_t kLeastRows = 6;
constexpr int64_t kLeastWidth = 8;
constexpr int64_t kLeastCells = kLeastRows * kLeastWidth;

int64_t SlidingBytes() { return CoreCaches().l1_bytes * 3 / 4; }

// The last column that the outputs before `end` read.
int64_t LastColumn(const Placement& placement, int64_t stride, int64_t end) {
  return (end - 1) * stride + 2 - placement.pad[2];
}

}  // namespace

SlidingTile FindSlidingTile(const DepthwiseTiles& tiles, const FilterShape& shape,
                            const FilterFormat& format) {
  const int64_t stride = shape.stride[2];
  const int64_t channels = shape.groups * shape.outputs;
  // Each pass over a rectangle uses a part of every cache line, so the least one must fit the L1.
  const bool suits_floats =
      channels % 4 == 0 && channels * sizeof(float) * kLeastCells <= SlidingBytes();
  if (format.is_float() ? !suits_floats : channels < tiles.channels) return nullptr;
  const bool suits = shape.kernel == Extent3{1, 3, 3} && shape.dilation == Extent3{1, 1, 1} &&
                     shape.stride == Extent3{1, stride, stride} && stride <= 2 &&
                     std::ranges::adjacent_find(format.weight_zeros, std::not_equal_to()) ==
                         format.weight_zeros.end();
  return suits ? tiles.sliding[stride - 1] : nullptr;
}

bool CanSlide(const FilterShape& shape, const Placement& placement) {
  const auto& [images, in, out, pad] = placement;
  return pad[0] == 0 && in[0] == out[0] && pad[2] >= 0 && pad[2] <= 1 &&
         LastColumn(placement, shape.stride[2], out[2]) <= in[2];
}

void RunSliding(SlidingTile tile, const SlidingTileArgs& args, int64_t stride, DataType type,
                const Placement& placement, const FilterCall& call) {
  const Extent3& in = placement.input;
  const Extent3& out = placement.output;
  const int64_t cell_bytes = args.channels * SizeOf(type);
  const int64_t fitting = SlidingBytes() / (cell_bytes * stride);
  const int64_t strips =
      DivideRoundingUp(out[2], std::max<int64_t>(fitting / kLeastRows, kLeastWidth));
  const int64_t width = DivideRoundingUp(out[2], strips);
  const int64_t height =
      std::clamp<int64_t>((fitting / width - 2) / (stride + 1) / 2 * 2, 2, kMaxSlidingRows);
  const int64_t padding_bytes = (width * stride + 2) * cell_bytes;
  const int64_t pairs = DivideRoundingUp(out[1], 2);

  const auto run_rectangle = [&](int64_t image, int64_t y, int64_t rows, int64_t x,
                                 const std::byte* padding) {
    const int64_t left = x * stride - placement.pad[2];
    const std::byte* inputs[2 * kMaxSlidingRows + 1];
    for (int64_t r = 0; r < (rows - 1) * stride + 3; ++r) {
      const int64_t row = y * stride + r - placement.pad[1];
      const int64_t cell = (image * in[1] + row) * in[2] + std::max<int64_t>(left, 0);
      inputs[r] = row >= 0 && row < in[1] ? call.input + cell * cell_bytes : padding;
    }
    SlidingTileArgs part = args;
    part.rows = inputs;
    part.height = rows;
    part.pixels = std::min(width, out[2] - x);
    part.pads_left = left < 0;
    part.pads_right = LastColumn(placement, stride, x + part.pixels) == in[2];
    part.row_stride = out[2] * cell_bytes;
    part.output.data = call.output + ((image * out[1] + y) * out[2] + x) * cell_bytes;
    tile(part);
  };
  ParallelFor(call.pool, placement.images * out[0] * pairs, out[2] * cell_bytes * stride,
              [&](int64_t begin, int64_t end) {
                std::byte* const padding = ThreadScratch(padding_bytes);
                std::memset(padding, static_cast<int>(args.padding & 0xFF), padding_bytes);
                for (int64_t image = begin / pairs; image * pairs < end; ++image) {
                  const int64_t last = std::min(2 * (end - image * pairs), out[1]);
                  for (int64_t y = 2 * std::max<int64_t>(begin - image * pairs, 0); y < last;
                       y += height) {
                    for (int64_t x = 0; x < out[2]; x += width) {
                      run_rectangle(image, y, std::min(height, last - y), x, padding);
                    }
                  }
                }
              });
}

}  // namespace tenon
