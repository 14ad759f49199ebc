// Float convolutions with small square kernels, by Winograd's method. With k taps on each axis, a
// square of m x m outputs takes (m + k - 1)^2 multiplies for each pair of channels in place of
// (m k)^2: one matrix product for each position of the transformed domain. With 6 x 6 positions the
// error is about 1e-6 of the output's norm, a few times that of direct sums, and more positions
// would lose much more.

#include <limits>

#include "absl/strings/str_cat.h"
#include "runtime/base/caches.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/channel_terms.h"
#include "runtime/kernels/panels.h"
#include "runtime/kernels/patches.h"
#include "runtime/kernels/winograd_form.h"

namespace tenon {
namespace {

constexpr int64_t kMaxWinogradSquares = 96;  // In a block.

class WinogradFilter : public Filter {
 public:
  WinogradFilter(const FilterShape& shape, const FilterFormat& format, const WinogradForm& form)
      : form_(form),
        inputs_(shape.inputs),
        depth_(form.phases() * inputs_),
        outputs_(shape.outputs),
        format_(format),
        lanes_(std::max(ActiveTiles().lanes, 8)),
        terms_(format_, ActiveTiles(), outputs_, shape.depth(), true, 0),
        panels_(*form.tiles, outputs_, depth_, form.tiles->group == 1 ? inputs_ : 0) {}

  std::string name() const override {
    return absl::StrCat("winograd ", form_.side(), "x", form_.side(), " ", panels_.tiles().name);
  }

  size_t packed_bytes() const override {
    return terms_.bytes() + RoundUp(positions() * panels_.bytes() + kTailPadding, kAlignment);
  }

  void Pack(const FilterWeights& weights, std::byte* packed,
            std::byte* /*scratch*/) const override {
    terms_.Pack(weights, 0, packed);
    for (int64_t index = 0; index < panels_.count(); ++index) {
      for (int64_t k = 0; k < depth_; ++k) {
        PackLane(weights, panels_[index], k, packed + terms_.bytes());
      }
    }
  }

  void Run(const Placement& placement, const FilterCall& call) const override {
    const int64_t squares =
        placement.images * form_.Squares(placement.output[1]) * form_.Squares(placement.output[2]);
    const int64_t cycles = positions() * (depth_ + 4) * (outputs_ + 4) / (2 * lanes_);
    const int64_t tile = panels_.height();
    // Weights too large for the cache are read again for each block, so blocks are longer.
    const int64_t block_bytes = CoreCaches().l2_bytes / 2;
    const bool resident = positions() * panels_.bytes() <= block_bytes;
    const int64_t fitting =
        std::clamp<int64_t>(block_bytes / square_bytes(), resident ? 12 : 24, kMaxWinogradSquares);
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

  // Of each phase's cells, in bytes from a square's first.
  using CellOffsets = std::array<uintptr_t, size_t{kMaxWinogradPhases} * kMaxWinogradPositions>;

  int positions() const { return form_.positions(); }
  // Each phase's last vector spills over the next one's place.
  int64_t input_stride() const {
    return RoundUp(depth_ - inputs_ + RoundUp(inputs_, lanes_), lanes_);
  }
  int64_t output_stride() const { return RoundUp(outputs_, lanes_); }
  int64_t square_bytes() const {
    return positions() * (input_stride() + output_stride()) * sizeof(float);
  }

  void PackLane(const FilterWeights& weights, const Panel& panel, int64_t k,
                std::byte* packed) const {
    const auto* const values =
        reinterpret_cast<const float*>(weights.values) + panel.first * weights.channel_step;
    const WinogradForm::Phase phase = form_.phase(static_cast<int>(k / inputs_));
    const int taps = form_.taps();
    WinogradForm::Lanes kernel[16];
    std::fill_n(kernel, taps * taps, WinogradForm::Lanes{});
    for (int y = phase.y, i = 0; y < form_.kernel; y += form_.stride, ++i) {
      for (int x = phase.x, j = 0; x < form_.kernel; x += form_.stride, ++j) {
        const float* const from =
            values + ((y * form_.kernel + x) * inputs_ + k % inputs_) * weights.depth_step;
        for (int64_t c = 0; c < panel.columns; ++c) {
          kernel[i * taps + j][c] = from[c * weights.channel_step];
        }
      }
    }
    WinogradForm::Lanes transformed[kMaxWinogradPositions];
    form_.TransformKernel(kernel, transformed);
    const MatrixTiles& tiles = panels_.tiles();
    std::byte* const to =
        packed + panels_.Offset(panel.first) + k * panel.width * tiles.weight_bytes;
    if (tiles.shorten == nullptr) {
      return CopyTileRows(reinterpret_cast<const std::byte*>(transformed), sizeof(transformed[0]),
                          to, panels_.bytes(), positions(), panel.width * sizeof(float));
    }
    for (int p = 0; p < positions(); ++p) {
      tiles.shorten(transformed[p].data(), panel.width, to + p * panels_.bytes());
    }
  }

  Corner CornerOf(const Placement& placement, int64_t square) const {
    const int64_t across = form_.Squares(placement.output[2]);
    const int64_t down = form_.Squares(placement.output[1]);
    return {square / across / down, form_.FirstOutput(square / across % down),
            form_.FirstOutput(square % across)};
  }

  // Calls `visit` with each entry's index and its cell's row and column in the square.
  template <typename Visit>
  void ForEachCell(const Visit& visit) const {
    const int spacing = form_.stride * form_.dilation;
    for (int p = 0, index = 0; p < form_.phases(); ++p) {
      const WinogradForm::Phase phase = form_.phase(p);
      for (int i = 0; i < form_.size(); ++i) {
        for (int j = 0; j < form_.size(); ++j) {
          visit(index++, phase.y + i * spacing, phase.x + j * spacing);
        }
      }
    }
  }

  void TransformInput(const Placement& placement, const FilterCall& call, const CellOffsets& inner,
                      Corner corner, float* to, int64_t step) const {
    static constexpr float kPadding[kMaxWinogradChannels] = {};
    const int64_t height = placement.input[1];
    const int64_t width = placement.input[2];
    const int64_t top = corner.y * form_.stride - placement.pad[1];
    const int64_t left = corner.x * form_.stride - placement.pad[2];
    const int64_t reach = int64_t{form_.size()} * form_.stride * form_.dilation;
    const uintptr_t base = reinterpret_cast<uintptr_t>(call.input) +
                           ((corner.image * height + top) * width + left) * inputs_ * sizeof(float);
    const uintptr_t* offsets = inner.data();
    CellOffsets at_edge;
    if (top < 0 || left < 0 || top + reach > height || left + reach > width) {
      const uintptr_t padding = reinterpret_cast<uintptr_t>(kPadding) - base;
      ForEachCell([&](int index, int y, int x) {
        const bool inside = static_cast<uint64_t>(top + y) < static_cast<uint64_t>(height) &&
                            static_cast<uint64_t>(left + x) < static_cast<uint64_t>(width);
        at_edge[index] = inside ? inner[index] : padding;
      });
      offsets = at_edge.data();
    }
    for (int p = 0; p < form_.phases(); ++p) {
      form_.transforms->input(base, offsets + p * positions(), inputs_, to + p * inputs_, step);
    }
  }

  // `pairs` has room for the input, if the tiles need it in another form.
  void Multiply(int position, const float* input, int64_t squares, const std::byte* weights,
                std::byte* pairs, float* output) const {
    static constexpr float kZeros[kMaxSpan * kPanelWidth] = {};
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const MatrixTiles& tiles = panels_.tiles();
    const auto [begin, end] = form_.PhasesAt(position);
    const int64_t depth = (end - begin) * inputs_;
    const std::byte* pointers[kMaxWinogradSquares + kMaxTileHeight];
    Patches patches = MatrixPatches(reinterpret_cast<const std::byte*>(input + begin * inputs_),
                                    input_stride() * sizeof(float), squares, pointers);
    if (tiles.pair_rows != nullptr) patches = PairPatches(tiles, patches, depth, pairs, pointers);
    MatrixTileArgs args = {.patches = patches,
                           .lanes = depth / tiles.group,
                           .output = {.stride = output_stride() * int64_t{sizeof(float)},
                                      .offsets = reinterpret_cast<const std::byte*>(kZeros),
                                      .low = -kInfinity,
                                      .high = kInfinity}};
    for (int64_t index = 0; index < panels_.count();) {
      const Panel panel = panels_.Next(index, panels_.count(), squares);
      args.weights = weights + panels_.Offset(panel.first) +
                     begin * inputs_ * panel.width * tiles.weight_bytes;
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
    TileOutput output = terms_.Output(call.packed, 0, to, width * pixel_bytes * form_.dilation);
    output.addend = call.AddendAt(to);
    const auto inside = [&](int64_t left) {
      return static_cast<int>(
          std::min<int64_t>(form_.side(), DivideRoundingUp(left, form_.dilation)));
    };
    form_.transforms->output(
        from, step, outputs_,
        {inside(height - corner.y), inside(width - corner.x), pixel_bytes * form_.dilation},
        output);
  }

  void RunBlock(const Placement& placement, const FilterCall& call, int64_t first, int64_t squares,
                ThreadPool* pool) const {
    // An odd number of cache lines between positions spreads them over the cache's sets.
    const int64_t input_step = RoundUp(squares * input_stride(), 32) + 16;
    const int64_t output_step = RoundUp(squares * output_stride(), 32) + 16;
    const MatrixTiles& tiles = panels_.tiles();
    const int64_t pairs_step = tiles.pair_rows == nullptr ? 0 : PairedBytes(tiles, squares, depth_);
    auto* const inputs = reinterpret_cast<float*>(
        ThreadScratch(positions() * ((input_step + output_step) * sizeof(float) + pairs_step)));
    float* const sums = inputs + positions() * input_step;
    auto* const pairs = reinterpret_cast<std::byte*>(sums + positions() * output_step);
    CellOffsets inner;
    ForEachCell([&](int index, int y, int x) {
      inner[index] = (y * placement.input[2] + x) * inputs_ * sizeof(float);
    });
    ParallelFor(pool, squares, positions() * depth_ / 2, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        TransformInput(placement, call, inner, CornerOf(placement, first + i),
                       inputs + i * input_stride(), input_step);
      }
    });
    const std::byte* const weights = call.packed + terms_.bytes();
    ParallelFor(pool, positions(), squares * depth_ * outputs_ / 16,
                [&](int64_t begin, int64_t end) {
                  for (int p = static_cast<int>(begin); p < end; ++p) {
                    Multiply(p, inputs + p * input_step, squares, weights + p * panels_.bytes(),
                             pairs + begin * pairs_step, sums + p * output_step);
                  }
                });
    ParallelFor(pool, squares, positions() * outputs_ / 2, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        TransformOutput(placement, call, CornerOf(placement, first + i), sums + i * output_stride(),
                        output_step);
      }
    });
  }

  WinogradForm form_;
  int64_t inputs_;
  int64_t depth_;  // The inputs of all phases.
  int64_t outputs_;
  FilterFormat format_;
  int lanes_;
  ChannelTerms terms_;
  Panels panels_;
};

}  // namespace

FilterPtr MakeWinogradFilter(const FilterShape& shape, const FilterFormat& format,
                             FilterHints hints) {
  if (!format.is_float()) return nullptr;
  const std::optional<WinogradForm> form = ChooseWinogradForm(shape, hints);
  return form ? std::make_shared<WinogradFilter>(shape, format, *form) : nullptr;
}

}  // namespace tenon
