// A transposed convolution as ordinary ones, with no multiplies by inserted zeros.
//
// Along an axis, the output cells that are a stride apart meet the same few kernel cells. Each such
// phase is a convolution of stride 1 with those cells reversed, whose result is then spread out.

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/filter.h"

namespace tenon {
namespace {

template <typename Visit>
void ForEachCell(const Extent3& extent, const Visit& visit) {
  for (Extent3 cell = {}; cell[0] < extent[0]; ++cell[0]) {
    for (cell[1] = 0; cell[1] < extent[1]; ++cell[1]) {
      for (cell[2] = 0; cell[2] < extent[2]; ++cell[2]) visit(cell);
    }
  }
}

// The row-major index of `first + cell * step`.
int64_t SpreadIndex(const Extent3& extent, const Extent3& first, const Extent3& cell,
                    const Extent3& step) {
  int64_t index = 0;
  for (int i = 0; i < 3; ++i) index = index * extent[i] + first[i] + cell[i] * step[i];
  return index;
}

class TransposedFilter : public Filter {
 public:
  TransposedFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints)
      : shape_(shape),
        weight_size_(format.is_float() ? sizeof(float) : 1),
        pixel_bytes_(shape.groups * shape.outputs * SizeOf(format.output)) {
    FilterShape part = {.groups = shape.groups, .inputs = shape.inputs, .outputs = shape.outputs};
    Extent3 counts;
    for (int i = 0; i < 3; ++i) {
      const int64_t common = std::gcd(shape.stride[i], shape.dilation[i]);
      tap_step_[i] = -shape.stride[i] / common;
      part.dilation[i] = shape.dilation[i] / common;
      counts[i] = std::min(-tap_step_[i], shape.kernel[i]);
    }
    has_gaps_ = counts != shape.stride;
    std::map<Extent3, FilterPtr> filters;
    ForEachCell(counts, [&](const Extent3& first_tap) {
      Phase phase;
      for (int i = 0; i < 3; ++i) {
        part.kernel[i] = DivideRoundingUp(shape.kernel[i] - first_tap[i], -tap_step_[i]);
        phase.last_tap[i] = first_tap[i] - (part.kernel[i] - 1) * tap_step_[i];
      }
      phase.kernel = part.kernel;
      FilterPtr& filter = filters[part.kernel];
      if (!filter) filter = MakeFilter(part, format, hints);
      phase.filter = filter;
      phase.offset = packed_.Add(phase.filter->packed_bytes());
      phases_.push_back(std::move(phase));
    });
  }

  std::string name() const override {
    return absl::StrCat("transposed ", phases_[0].filter->name());
  }
  size_t packed_bytes() const override { return packed_.size(); }

  size_t pack_scratch_bytes() const override {
    size_t most = 0;
    for (const Phase& phase : phases_) most = std::max(most, phase.filter->pack_scratch_bytes());
    return PhaseWeightBytes() + most;
  }

  void Pack(const FilterWeights& weights, std::byte* packed, std::byte* scratch) const override {
    const int64_t tap_bytes = shape_.inputs * weight_size_;
    for (const Phase& phase : phases_) {
      std::byte* to = scratch;
      for (int64_t channel = 0; channel < shape_.groups * shape_.outputs; ++channel) {
        const std::byte* const from =
            weights.values + channel * weights.channel_step * weight_size_;
        ForEachCell(phase.kernel, [&](const Extent3& cell) {
          const int64_t tap = SpreadIndex(shape_.kernel, phase.last_tap, cell, tap_step_);
          to = std::copy_n(from + tap * tap_bytes, tap_bytes, to);
        });
      }
      FilterWeights part = weights;
      part.values = scratch;
      part.channel_step = Volume(phase.kernel) * shape_.inputs;
      phase.filter->Pack(part, packed + phase.offset, scratch + PhaseWeightBytes());
    }
  }

  size_t ScratchBytes(const Placement& placement) const override {
    size_t most = 0;
    for (const Phase& phase : phases_) most = std::max(most, phase.filter->ScratchBytes(placement));
    return ResultBytes(placement) + most;
  }

  void Run(const Placement& placement, const FilterCall& call) const override {
    FilterCall inner = call;
    inner.output = call.scratch;
    inner.scratch += ResultBytes(placement);
    if (has_gaps_) FillGaps(placement, inner, call.output);
    for (const Phase& phase : phases_) {
      Placement part = placement;
      Extent3 first;  // The phase's first output cell.
      for (int i = 0; i < 3; ++i) {
        const int64_t stride = shape_.stride[i];
        const int64_t shift = phase.last_tap[i] * shape_.dilation[i] - placement.pad[i];
        first[i] = (shift % stride + stride) % stride;
        part.output[i] = (placement.output[i] - first[i] + stride - 1) / stride;
        part.pad[i] = (shift - first[i]) / stride;
      }
      if (Volume(part.output) == 0) continue;
      inner.packed = call.packed + phase.offset;
      phase.filter->Run(part, inner);
      Spread(placement, part.output, first, call);
    }
  }

 private:
  struct Phase {
    Extent3 kernel;
    Extent3 last_tap;
    FilterPtr filter;
    int64_t offset;
  };

  // The first phase has the most taps.
  int64_t PhaseWeightBytes() const {
    const int64_t count =
        shape_.groups * shape_.outputs * Volume(phases_[0].kernel) * shape_.inputs;
    return RoundUp(count * weight_size_, kAlignment);
  }

  int64_t ResultBytes(const Placement& placement) const {
    int64_t bytes = placement.images * pixel_bytes_;
    for (int i = 0; i < 3; ++i) bytes *= DivideRoundingUp(placement.output[i], shape_.stride[i]);
    return RoundUp(bytes, kAlignment);
  }

  // Cells that no kernel cell reaches get what any phase makes of an empty input.
  void FillGaps(const Placement& placement, const FilterCall& call, std::byte* output) const {
    phases_[0].filter->Run({.input = {1, 1, 0}}, call);
    for (int64_t pixel = 0; pixel < placement.images * Volume(placement.output); ++pixel) {
      std::memcpy(output + pixel * pixel_bytes_, call.output, pixel_bytes_);
    }
  }

  void Spread(const Placement& placement, const Extent3& part, const Extent3& first,
              const FilterCall& call) const {
    const int64_t line_bytes = part[2] * pixel_bytes_;
    ParallelFor(
        call.pool, placement.images * part[0] * part[1], line_bytes / 8,
        [&](int64_t line, int64_t end) {
          for (; line < end; ++line) {
            const int64_t plane = line / part[1];
            const int64_t pixel = plane / part[0] * Volume(placement.output) +
                                  SpreadIndex(placement.output, first,
                                              {plane % part[0], line % part[1], 0}, shape_.stride);
            for (int64_t x = 0; x < part[2]; ++x) {
              std::memcpy(call.output + (pixel + x * shape_.stride[2]) * pixel_bytes_,
                          call.scratch + line * line_bytes + x * pixel_bytes_, pixel_bytes_);
            }
          }
        });
  }

  FilterShape shape_;
  int64_t weight_size_;
  int64_t pixel_bytes_;
  Extent3 tap_step_;  // From one of a phase's taps to the next, in the kernel. Negative.
  bool has_gaps_;
  std::vector<Phase> phases_;
  ByteLayout packed_;
};

}  // namespace

FilterPtr MakeTransposedFilter(const FilterShape& shape, const FilterFormat& format,
                               FilterHints hints) {
  return std::make_shared<TransposedFilter>(shape, format, hints);
}

}  // namespace tenon
