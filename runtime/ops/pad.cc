#include "runtime/ops/pad.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/strided_copy.h"
#include "runtime/ops/lists.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/strided_read.h"

namespace tenon {
namespace {

struct AxisPadding {
  Dim before;
  Dim after;
};

absl::StatusOr<std::vector<AxisPadding>> PaddingOfAxes(Facts inputs) {
  constexpr int64_t kMaxPadding = int64_t{1} << 48;
  const int rank = inputs[0].rank();
  TENON_ASSIGN_OR_RETURN(const auto pads, ListOperand(inputs[1], "the list of pads"));
  TENON_ASSIGN_OR_RETURN(const auto axes, AxesOperand(inputs, 3, rank, rank));
  if (!pads || !axes) return std::vector<AxisPadding>(rank);
  if (pads->size() != 2 * axes->size()) {
    return Invalid("there are ", pads->size(), " pads for ", axes->size(), " axes");
  }
  for (const Dim& pad : *pads) {
    if (pad.is_number() && (pad.number() > kMaxPadding || pad.number() < -kMaxPadding)) {
      return Invalid("a pad is too large");
    }
  }
  std::vector<AxisPadding> padding(rank, {0, 0});
  for (size_t i = 0; i < axes->size(); ++i) {
    padding[(*axes)[i]] = {(*pads)[i], (*pads)[i + axes->size()]};
  }
  return padding;
}

// One axis in numbers: it is cropped to `kept` cells from `first`, and those are then padded.
struct PaddedAxis {
  PaddedAxis(int64_t size, int64_t pad_before, int64_t pad_after)
      : total(size + pad_before + pad_after),
        first(std::max<int64_t>(0, -pad_before)),
        kept(std::max<int64_t>(0, size - first + std::min<int64_t>(0, pad_after))),
        before(std::max<int64_t>(0, std::min(pad_before, total))) {}

  // Which kept cell the output's `position` repeats; -1 for the constant.
  int64_t Source(PadMode mode, int64_t position) const {
    const int64_t cell = position - before;
    if (cell >= 0 && cell < kept) return cell;
    if (mode == PadMode::kConstant) return -1;
    if (mode == PadMode::kEdge || kept == 1) return std::clamp<int64_t>(cell, 0, kept - 1);
    const int64_t period = Period(mode);
    const int64_t phase = (cell % period + period) % period;
    return phase < kept ? phase : period - (mode == PadMode::kSymmetric) - phase;
  }

  // For the modes that repeat more than one cell.
  int64_t Period(PadMode mode) const {
    return mode == PadMode::kWrap ? kept : 2 * kept - (mode == PadMode::kReflect ? 2 : 0);
  }

  int64_t total;
  int64_t first;
  int64_t kept;
  int64_t before;
};

std::vector<PaddedAxis> PaddedAxes(Facts inputs) {
  const std::vector<AxisPadding> padding = *PaddingOfAxes(inputs);
  std::vector<PaddedAxis> axes;
  for (size_t i = 0; i < padding.size(); ++i) {
    axes.emplace_back(inputs[0].shape[i].number(), padding[i].before.number(),
                      padding[i].after.number());
  }
  return axes;
}

// Output cells along one axis whose sources are evenly spaced.
struct BorderRun {
  int64_t begin;
  int64_t count;
  int64_t source;
  int64_t step;
};

std::vector<BorderRun> BorderRuns(PadMode mode, const PaddedAxis& axis) {
  const bool repeats = mode > PadMode::kEdge && axis.kept > 1;
  const int64_t reach = repeats ? axis.Period(mode) : axis.total;
  const int64_t after = axis.before + axis.kept;
  int64_t low = std::max<int64_t>(axis.before - reach, 0);
  int64_t high = after + std::min(reach, axis.total - after);
  std::vector<BorderRun> runs;
  for (auto [at, end] : {std::pair(low, axis.before), std::pair(after, high)}) {
    for (; at < end; at += runs.back().count) {
      const int64_t source = axis.Source(mode, at);
      const int64_t step = at + 1 < end ? axis.Source(mode, at + 1) - source : 0;
      int64_t count = repeats ? 1 : end - at;
      while (at + count < end && axis.Source(mode, at + count) == source + count * step) ++count;
      runs.push_back({at, count, source, step});
    }
  }
  // Beyond one period, each run copies all the whole periods that are in place.
  while (low > 0 || high < axis.total) {
    const int64_t shift = (high - low) / reach * reach;
    const int64_t count = std::min(shift, low > 0 ? low : axis.total - high);
    if (low > 0) {
      low -= count;
      runs.push_back({low, count, low + shift - axis.before, 1});
    } else {
      runs.push_back({high, count, high - shift - axis.before, 1});
      high += count;
    }
  }
  return runs;
}

class PadOp : public OpWith<Pad> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Pad",
            .required_inputs = 2,
            .max_inputs = 4,
            .shape_inputs = {1, 3},
            .copied_inputs = {0, 2}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    if (inputs.has(2)) {
      TENON_RETURN_IF_ERROR(ExpectType(inputs[2], x.type, "the padding value"));
      TENON_RETURN_IF_ERROR(ExpectOneElement(inputs[2], "the padding value"));
    }
    TENON_ASSIGN_OR_RETURN(const auto padding, PaddingOfAxes(inputs));
    for (int i = 0; i < x.rank(); ++i) {
      outputs[0].shape.push_back(x.shape[i] + (padding[i].before + padding[i].after));
      const auto n = AsNumbers({x.shape[i], padding[i].before, padding[i].after});
      if (!n || attributes().mode == PadMode::kConstant) continue;
      if (const PaddedAxis axis((*n)[0], (*n)[1], (*n)[2]); axis.kept == 0 && axis.total > 0) {
        return Invalid("axis ", i, " of ", ToString(x.shape), " has no cells left to repeat");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const std::vector<PaddedAxis> axes = PaddedAxes(FactsOfInputs(inputs).facts());
    const TensorShape strides = StridesOf(inputs[0].shape());
    const size_t size = SizeOf(inputs[0].type());
    const void* const value = inputs.has(2) ? inputs[2].bytes().data() : kZero;
    std::byte* next = outputs[0].mutable_bytes().data();
    ForEachIndex(outputs[0].shape(), [&](std::span<const int64_t> index) {
      int64_t offset = 0;
      bool inside = true;
      for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t cell = axes[i].Source(attributes().mode, index[i]);
        inside = inside && cell >= 0;
        offset += (axes[i].first + cell) * strides[i];
      }
      std::memcpy(next, inside ? inputs[0].bytes().data() + offset * size : value, size);
      next += size;
    });
    return absl::OkStatus();
  }

  // Copies the middle, then grows it an axis at a time from what the output already holds.
  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const std::vector<PaddedAxis> axes = PaddedAxes(inputs);
    const size_t size = SizeOf(inputs[0].type);
    const TensorShape source_strides = StridesOf(inputs[0].sizes());
    const TensorShape strides = StridesOf(outputs[0].sizes());
    TensorShape box;
    int64_t source_corner = 0;
    int64_t corner = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      box.push_back(axes[i].kept);
      source_corner += axes[i].first * source_strides[i];
      corner += axes[i].before * strides[i];
    }
    const StridedCopy middle(size, box, {source_strides, source_corner}, {strides, corner});
    const bool fills = attributes().mode == PadMode::kConstant;
    std::vector<StridedCopy> borders;
    for (size_t i = axes.size(); i-- > 0;) {
      const int64_t edge = corner - axes[i].before * strides[i];
      for (const BorderRun& run : BorderRuns(attributes().mode, axes[i])) {
        box[i] = run.count;
        TensorShape from = fills ? TensorShape(axes.size(), 0) : strides;
        from[i] *= run.step;
        borders.emplace_back(
            size, box, StridedCopy::Layout{from, fills ? 0 : corner + run.source * strides[i]},
            StridedCopy::Layout{strides, edge + run.begin * strides[i]});
      }
      box[i] = axes[i].total;
      corner = edge;
    }
    const bool has_value = inputs.has(2);
    Kernel kernel = {"strided copy", [=](const KernelArgs& args) {
                       middle(args.inputs[0], args.outputs[0], args.pool);
                       const void* const value = has_value ? args.inputs[2] : kZero;
                       for (const StridedCopy& border : borders) {
                         border(fills ? value : args.outputs[0], args.outputs[0], args.pool);
                       }
                       return absl::OkStatus();
                     }};
    if (borders.empty() && middle.is_contiguous()) kernel.view_offsets = {middle.source_offset()};
    return kernel;
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    const auto padding = PaddingOfAxes(inputs);
    return input == 0 && padding.ok() && (*padding)[axis].before == 0 &&
           (*padding)[axis].after == 0;
  }

 private:
  static constexpr std::byte kZero[sizeof(double)] = {};
};

}  // namespace

OpPtr MakeOp(Pad attributes) { return std::make_shared<PadOp>(attributes); }

}  // namespace tenon
