// Float 3 x 3 convolutions of stride 1 by Winograd's method. A square of m x m outputs takes
// (m + 2)^2 multiplies for each pair of channels in place of 9 m^2: one matrix product for each
// position of the transformed domain. For m = 4 the error is about 1e-6 of the output's norm, a
// few times that of direct sums, and larger squares would lose much more.

#include <limits>

#include "absl/strings/str_cat.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/channel_terms.h"
#include "runtime/kernels/panels.h"
#include "runtime/kernels/patches.h"

namespace tenon {
namespace {

constexpr int kMaxWinogradSize = 6;
constexpr int64_t kMaxWinogradSquares = 96;  // In a block.
constexpr int64_t kWinogradBlockBytes = 256 << 10;
constexpr int64_t kMaxWinogradChannels = 2048;

using KernelLanes = std::array<float, kPanelWidth>;

// Three taps of each of a panel's columns, which are `from_step` apart, to `size` positions.
void TransformKernelLine(const KernelLanes* from, int from_step, int size, KernelLanes* to,
                         int to_step) {
  static constexpr float kFor2[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  static constexpr float kFor4[6][3] = {{1.0 / 4, 0, 0},
                                        {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                                        {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                                        {1.0 / 24, 1.0 / 12, 1.0 / 6},
                                        {1.0 / 24, -1.0 / 12, 1.0 / 6},
                                        {0, 0, 1}};
  const KernelLanes a = from[0];
  const KernelLanes b = from[from_step];
  const KernelLanes c = from[2 * from_step];
  for (int i = 0; i < size; ++i) {
    const float* const g = size == 4 ? kFor2[i] : kFor4[i];
    KernelLanes result;
    for (int j = 0; j < kPanelWidth; ++j) result[j] = g[0] * a[j] + g[1] * b[j] + g[2] * c[j];
    to[i * to_step] = result;
  }
}

class WinogradFilter : public Filter {
 public:
  WinogradFilter(const FilterShape& shape, const FilterFormat& format, int side)
      : inputs_(shape.inputs),
        outputs_(shape.outputs),
        format_(format),
        lanes_(std::max(ActiveTiles().lanes, 8)),
        side_(side),
        size_(side + 2),
        transforms_(side == 4 ? ActiveTiles().winograd4 : ActiveTiles().winograd2),
        terms_(format_, ActiveTiles(), outputs_, shape.depth(), true, 0),
        panels_(ActiveTiles().floats, outputs_, inputs_, inputs_) {}

  std::string name() const override {
    return absl::StrCat("winograd ", side_, "x", side_, " ", panels_.tiles().name);
  }

  size_t packed_bytes() const override {
    return terms_.bytes() + RoundUp(positions() * panels_.bytes() + kTailPadding, kAlignment);
  }

  void Pack(const FilterWeights& weights, std::byte* packed,
            std::byte* /*scratch*/) const override {
    terms_.Pack(weights, 0, packed);
    for (int64_t index = 0; index < panels_.count(); ++index) {
      for (int64_t input = 0; input < inputs_; ++input) {
        PackLane(weights, panels_[index], input, packed + terms_.bytes());
      }
    }
  }

  void Run(const Placement& placement, const FilterCall& call) const override {
    const int64_t squares = placement.images * DivideRoundingUp(placement.output[1], side_) *
                            DivideRoundingUp(placement.output[2], side_);
    const int64_t cycles = positions() * (inputs_ + 4) * (outputs_ + 4) / (2 * lanes_);
    const int64_t tile = panels_.height();
    // Weights too large for the cache are read again for each block, so blocks are longer.
    const bool resident = positions() * panels_.bytes() <= kWinogradBlockBytes;
    const int64_t fitting = std::clamp<int64_t>(kWinogradBlockBytes / square_bytes(),
                                                resident ? 12 : 24, kMaxWinogradSquares);
    const auto run = [&](int64_t first, int64_t end, ThreadPool* pool) {
      const int64_t even =
          DivideRoundingUp(end - first, std::max<int64_t>((end - first) / fitting, 1));
      const int64_t length = std::min(RoundUp(even, tile), kMaxWinogradSquares);
      for (; first < end; first += length) {
        RunBlock(placement, call, first, std::min(length, end - first), pool);
      }
    };
    // Threads share the squares where there are enough, and else the steps of each block.
    const int64_t unit = resident ? tile : RoundUp(fitting, tile);
    if (squares < (resident ? 2 : 8) * unit) return run(0, squares, call.pool);
    const int64_t units = squares / unit;
    ParallelFor(call.pool, units, unit * cycles, [&](int64_t begin, int64_t end) {
      run(begin * unit, end == units ? squares : end * unit, nullptr);
    });
  }

 private:
  // The first output pixel of a square.
  struct Corner {
    int64_t image, y, x;
  };

  int positions() const { return size_ * size_; }
  int64_t input_stride() const { return RoundUp(inputs_, lanes_); }
  int64_t output_stride() const { return RoundUp(outputs_, lanes_); }
  int64_t square_bytes() const {
    return positions() * (input_stride() + output_stride()) * sizeof(float);
  }

  void PackLane(const FilterWeights& weights, const Panel& panel, int64_t input,
                std::byte* packed) const {
    const auto* const values = reinterpret_cast<const float*>(weights.values);
    KernelLanes kernel[9] = {};
    for (int64_t c = 0; c < panel.columns; ++c) {
      const float* const from = values + (panel.first + c) * weights.channel_step;
      for (int tap = 0; tap < 9; ++tap) {
        kernel[tap][c] = from[(tap * inputs_ + input) * weights.depth_step];
      }
    }
    KernelLanes half[kMaxWinogradSize * 3];
    for (int x = 0; x < 3; ++x) TransformKernelLine(kernel + x, 3, size_, half + x, 3);
    std::byte* to = packed + panels_.Offset(panel.first) + input * panel.width * sizeof(float);
    for (int y = 0; y < size_; ++y) {
      KernelLanes line[kMaxWinogradSize];
      TransformKernelLine(half + y * 3, 1, size_, line, 1);
      CopyTileRows(reinterpret_cast<const std::byte*>(line), sizeof(KernelLanes), to,
                   panels_.bytes(), size_, panel.width * sizeof(float));
      to += size_ * panels_.bytes();
    }
  }

  Corner CornerOf(const Placement& placement, int64_t square) const {
    const int64_t across = DivideRoundingUp(placement.output[2], side_);
    const int64_t down = DivideRoundingUp(placement.output[1], side_);
    return {square / across / down, square / across % down * side_, square % across * side_};
  }

  void TransformInput(const Placement& placement, const FilterCall& call, Corner corner, float* to,
                      int64_t step) const {
    static constexpr float kPadding[kMaxWinogradChannels] = {};
    const auto* const input = reinterpret_cast<const float*>(call.input);
    const int64_t height = placement.input[1];
    const int64_t width = placement.input[2];
    const float* cells[kMaxWinogradSize * kMaxWinogradSize];
    for (int i = 0; i < size_; ++i) {
      const int64_t y = corner.y + i - placement.pad[1];
      for (int j = 0; j < size_; ++j) {
        const int64_t x = corner.x + j - placement.pad[2];
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        cells[i * size_ + j] =
            inside ? input + ((corner.image * height + y) * width + x) * inputs_ : kPadding;
      }
    }
    transforms_.input(cells, inputs_, to, step);
  }

  void Multiply(const float* input, int64_t squares, const std::byte* weights,
                float* output) const {
    static constexpr float kZeros[kMaxSpan * kPanelWidth] = {};
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const std::byte* pointers[kMaxWinogradSquares + kMaxTileHeight];
    MatrixTileArgs args = {
        .patches = MatrixPatches(reinterpret_cast<const std::byte*>(input),
                                 input_stride() * sizeof(float), squares, pointers),
        .lanes = inputs_,
        .output = {.stride = output_stride() * int64_t{sizeof(float)},
                   .offsets = reinterpret_cast<const std::byte*>(kZeros),
                   .low = -kInfinity,
                   .high = kInfinity}};
    for (int64_t index = 0; index < panels_.count();) {
      const Panel panel = panels_.Next(index, panels_.count(), squares);
      args.weights = weights + panels_.Offset(panel.first);
      args.panel_bytes = panels_.Offset(panel.width);
      args.columns = panel.padded_columns();
      args.output.data = reinterpret_cast<std::byte*>(output + panel.first);
      panel.tile(args);
    }
  }

  void TransformOutput(const Placement& placement, const FilterCall& call, Corner corner,
                       const float* from, int64_t step) const {
    const int64_t height = placement.output[1];
    const int64_t width = placement.output[2];
    const int64_t pixel_bytes = outputs_ * sizeof(float);
    std::byte* const to =
        call.output + ((corner.image * height + corner.y) * width + corner.x) * pixel_bytes;
    TileOutput output = terms_.Output(call.packed, 0, to, width * pixel_bytes);
    output.addend = call.AddendAt(to);
    transforms_.output(from, step, outputs_, std::min<int64_t>(side_, height - corner.y),
                       std::min<int64_t>(side_, width - corner.x), output);
  }

  void RunBlock(const Placement& placement, const FilterCall& call, int64_t first, int64_t squares,
                ThreadPool* pool) const {
    // An odd number of cache lines between positions spreads them over the cache's sets.
    const int64_t input_step = RoundUp(squares * input_stride(), 32) + 16;
    const int64_t output_step = RoundUp(squares * output_stride(), 32) + 16;
    auto* const inputs = reinterpret_cast<float*>(
        ThreadScratch(positions() * (input_step + output_step) * sizeof(float)));
    float* const sums = inputs + positions() * input_step;
    ParallelFor(pool, squares, positions() * inputs_ / 2, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        TransformInput(placement, call, CornerOf(placement, first + i), inputs + i * input_stride(),
                       input_step);
      }
    });
    const std::byte* const weights = call.packed + terms_.bytes();
    ParallelFor(pool, positions(), squares * inputs_ * outputs_ / 16, [&](int64_t p, int64_t end) {
      for (; p < end; ++p) {
        Multiply(inputs + p * input_step, squares, weights + p * panels_.bytes(),
                 sums + p * output_step);
      }
    });
    ParallelFor(pool, squares, positions() * outputs_ / 2, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        TransformOutput(placement, call, CornerOf(placement, first + i), sums + i * output_stride(),
                        output_step);
      }
    });
  }

  int64_t inputs_;
  int64_t outputs_;
  FilterFormat format_;
  int lanes_;
  int side_;  // Of a square of outputs.
  int size_;  // Of the inputs that it reads.
  WinogradTiles transforms_;
  ChannelTerms terms_;
  Panels panels_;
};

}  // namespace

FilterPtr MakeWinogradFilter(const FilterShape& shape, const FilterFormat& format,
                             FilterHints hints) {
  constexpr Extent3 kOnes = {1, 1, 1};
  const bool suits = format.is_float() && hints.packs_once && hints.is_planar &&
                     shape.groups == 1 && shape.kernel == Extent3{1, 3, 3} &&
                     shape.stride == kOnes && shape.dilation == kOnes;
  // With few channels, the transforms cost more than they save.
  if (!suits || std::min(shape.inputs, shape.outputs) < 8 ||
      std::max(shape.inputs, shape.outputs) > kMaxWinogradChannels) {
    return nullptr;
  }
  // The weights grow fourfold for squares of 4, and few squares would leave the tiles waiting for
  // them. Networks have many channels where they have few pixels.
  const int64_t known = Volume(hints.input);
  const int64_t pixels = known > 0 ? known : (int64_t{49} << 18) / (shape.inputs * shape.outputs);
  if (pixels < 36) return nullptr;
  return std::make_shared<WinogradFilter>(shape, format, pixels >= 144 ? 4 : 2);
}

}  // namespace tenon
