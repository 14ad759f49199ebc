// Float convolutions whose kernel is 5 or more cells long on some axis, by Winograd's F(4, 5) along
// that axis alone: 8 multiplies for 4 outputs of 5 taps.
//
// The input is transformed in windows of 8 cells that start 4 apart. A longer kernel is cut into
// pieces that also start 4 apart, so piece j of window t reads window t + j. For each of the 8
// positions, what remains is therefore an ordinary convolution over the windows.

#include <cmath>
#include <limits>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/filter.h"
#include "runtime/kernels/panels.h"

namespace tenon {
namespace {

constexpr int kLineTaps = 5;

// What tap `tap` of a piece adds to a position's weight.
float LineFactor(int position, int tap) {
  constexpr double kPoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};
  constexpr double kScales[] = {1, -2.0 / 9, 1.0 / 90, 32.0 / 45};
  if (position == kLinePositions - 1) return tap == kLineTaps - 1 ? 1 : 0;
  return static_cast<float>(kScales[(position + 1) / 2] * std::pow(kPoints[position], tap));
}

// A tensor as `outer` x `length` cells of `inner` floats.
struct Lines {
  Lines(int64_t images, const Extent3& extent, int64_t channels, int axis)
      : outer(images), length(extent[axis]), inner(channels) {
    for (int i = 0; i < 3; ++i) {
      if (i != axis) (i < axis ? outer : inner) *= extent[i];
    }
  }
  // An odd number of cache lines between positions spreads them over the cache's sets.
  int64_t step() const { return RoundUp(outer * length * inner, 32) + 16; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

class LineWinogradFilter : public Filter {
 public:
  LineWinogradFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints,
                     int axis)
      : shape_(shape),
        part_(shape),
        axis_(axis),
        low_(format.low),
        high_(format.high),
        tiles_(ActiveTiles()) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    part_.kernel[axis] = DivideRoundingUp(shape.kernel[axis] - 1, kLineOutputs);
    filter_ = MakeMatrixFilter(part_, {.low = -kInfinity, .high = kInfinity}, hints);
  }

  std::string name() const override { return absl::StrCat("winograd 4 ", tiles_.floats.name); }
  size_t packed_bytes() const override { return kLinePositions * filter_->packed_bytes(); }
  size_t pack_scratch_bytes() const override {
    return RoundUp(output_channels() * part_.depth() * sizeof(float), kAlignment);
  }

  void Pack(const FilterWeights& weights, std::byte* packed, std::byte* scratch) const override {
    for (int position = 0; position < kLinePositions; ++position) {
      TransformWeights(reinterpret_cast<const float*>(weights.values), position,
                       PartAt<float>(scratch, 0));
      // The position of the point 1 adds once to every output.
      filter_->Pack({scratch, part_.depth(), 1, position == 1 ? weights.bias : nullptr},
                    packed + position * filter_->packed_bytes(), nullptr);
    }
  }

  size_t ScratchBytes(const Placement& placement) const override {
    const Placement part = PartPlacement(placement);
    return kLinePositions * (InputLines(part).step() + OutputLines(part).step()) * sizeof(float);
  }

  void Run(const Placement& placement, const FilterCall& call) const override {
    const Placement part = PartPlacement(placement);
    const Lines windows = InputLines(part);
    const Lines sums = OutputLines(part);
    auto* const inputs = PartAt<float>(call.scratch, 0);
    float* const outputs = inputs + kLinePositions * windows.step();
    TransformInput(placement, call, windows, inputs);
    for (int position = 0; position < kLinePositions; ++position) {
      filter_->Run(part, {.packed = call.packed + position * filter_->packed_bytes(),
                          .input = reinterpret_cast<std::byte*>(inputs + position * windows.step()),
                          .output = reinterpret_cast<std::byte*>(outputs + position * sums.step()),
                          .pool = call.pool});
    }
    TransformOutput(placement.output[axis_], call, sums, outputs);
  }

 private:
  int64_t output_channels() const { return shape_.groups * shape_.outputs; }
  Lines InputLines(const Placement& placement) const {
    return {placement.images, placement.input, shape_.groups * shape_.inputs, axis_};
  }
  Lines OutputLines(const Placement& placement) const {
    return {placement.images, placement.output, output_channels(), axis_};
  }

  Placement PartPlacement(Placement placement) const {
    placement.output[axis_] = DivideRoundingUp(placement.output[axis_], kLineOutputs);
    placement.input[axis_] = placement.output[axis_] + part_.kernel[axis_] - 1;
    placement.pad[axis_] = 0;
    return placement;
  }

  void TransformWeights(const float* weights, int position, float* to) const {
    const Lines kernel(output_channels(), shape_.kernel, shape_.inputs, axis_);
    const int64_t pieces = part_.kernel[axis_];
    float factors[kLineTaps];
    for (int tap = 0; tap < kLineTaps; ++tap) factors[tap] = LineFactor(position, tap);
    for (int64_t i = 0; i < kernel.outer * pieces; ++i, to += kernel.inner) {
      const int64_t first = i % pieces * kLineOutputs;
      const int64_t taps = i % pieces + 1 < pieces ? kLineOutputs : kernel.length - first;
      const float* from = weights + (i / pieces * kernel.length + first) * kernel.inner;
      std::fill_n(to, kernel.inner, 0.0F);
      for (int64_t tap = 0; tap < taps; ++tap, from += kernel.inner) {
        for (int64_t j = 0; j < kernel.inner; ++j) to[j] += factors[tap] * from[j];
      }
    }
  }

  void TransformInput(const Placement& placement, const FilterCall& call, const Lines& windows,
                      float* to) const {
    const auto* const input = reinterpret_cast<const float*>(call.input);
    const int64_t length = placement.input[axis_];
    ParallelFor(
        call.pool, windows.outer * windows.length, 2 * windows.inner + 20,
        [&](int64_t index, int64_t end) {
          for (; index < end; ++index) {
            const int64_t line = index / windows.length;
            const int64_t first = index % windows.length * kLineOutputs - placement.pad[axis_];
            const float* cells[kLinePositions] = {};
            for (int i = 0; i < kLinePositions; ++i) {
              if (first + i < 0 || first + i >= length) continue;
              cells[i] = input + (line * length + first + i) * windows.inner;
            }
            tiles_.line_input(cells, windows.inner, to + index * windows.inner, windows.step());
          }
        });
  }

  void TransformOutput(int64_t length, const FilterCall& call, const Lines& sums,
                       const float* from) const {
    const int64_t cell_bytes = sums.inner * sizeof(float);
    ParallelFor(
        call.pool, sums.outer * sums.length, 2 * sums.inner + 20, [&](int64_t index, int64_t end) {
          for (; index < end; ++index) {
            const int64_t first = index % sums.length * kLineOutputs;
            const int64_t cell = index / sums.length * length + first;
            tiles_.line_output(from + index * sums.inner, sums.step(), sums.inner, length - first,
                               {.data = call.output + cell * cell_bytes,
                                .stride = cell_bytes,
                                .low = low_,
                                .high = high_,
                                .addend = call.AddendAt(call.output + cell * cell_bytes)});
          }
        });
  }

  FilterShape shape_;
  FilterShape part_;  // Of each position's convolution.
  int axis_;
  float low_;
  float high_;
  const TileSet& tiles_;
  FilterPtr filter_;
};

}  // namespace

FilterPtr MakeLineWinogradFilter(const FilterShape& shape, const FilterFormat& format,
                                 FilterHints hints) {
  // The transforms must be small beside the sums that each input and each output takes part in.
  if (!format.is_float() || !hints.packs_once || shape.depth() < 96 ||
      shape.outputs * Volume(shape.kernel) < 96 * Volume(shape.stride)) {
    return nullptr;
  }
  if (const int64_t pixels = Volume(hints.input); pixels > 0 && pixels < 48) return nullptr;
  // Its transforms magnify errors too much for 16 bits, whose direct sums are about as fast.
  if (FloatTiles(hints.precision, shape.depth(), shape.outputs).shorten != nullptr) return nullptr;
  hints.precision = Precision::kFloat32;
  int best = -1;
  double least_work = 0.7;  // As a share of the direct sums'.
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t taps = shape.kernel[axis];
    const int64_t length = hints.input[axis];
    if (taps < kLineTaps || shape.stride[axis] != 1 || shape.dilation[axis] != 1) continue;
    if (length > 0 && length < 12) continue;
    const double work = 2.0 * static_cast<double>(DivideRoundingUp(taps - 1, kLineOutputs)) /
                        static_cast<double>(taps);
    if (work < least_work) std::tie(least_work, best) = std::pair(work, axis);
  }
  return best < 0 ? nullptr : std::make_shared<LineWinogradFilter>(shape, format, hints, best);
}

}  // namespace tenon
