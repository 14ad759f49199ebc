#include "runtime/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "runtime/kernels/vector/resample.h"
#include "runtime/ops/codes.h"
#include "runtime/ops/resize_taps.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

constexpr int kResizeRegion = 1;
constexpr int kResizeScales = 2;
constexpr int kResizeSizes = 3;

// A plan holds a table with entries for each output along an axis.
constexpr int64_t kMaxResizedLength = int64_t{1} << 24;

// Exporters write an empty tensor for an input that they mean to leave out.
bool IsGiven(Facts inputs, int input) {
  return inputs.has(input) && Product(inputs[input].shape) != 0;
}

// One axis as far as it is known.
struct ResizeTarget {
  int axis = 0;
  Dim output;
  double scale = -1;  // Negative until it is known.
};

absl::StatusOr<Dim> ScaledLength(const Dim& input, double scale) {
  if (!(scale > 0) || scale > kMaxResizedLength) return Invalid("a scale is out of range");
  if (scale == std::floor(scale)) return input * static_cast<int64_t>(scale);
  if (!input.is_number()) return Dim();
  // In float32, 10 * 0.7 is 7, as the model's author meant.
  const float length = static_cast<float>(input.number()) * static_cast<float>(scale);
  return Dim(std::min<double>(length, kMaxResizedLength + 1));
}

// Gives all axes the smallest or the largest of their scales.
void KeepAspect(ResizeAspect aspect, const Dims& shape, std::vector<ResizeTarget>& targets) {
  const auto [least, most] = std::ranges::minmax(targets, {}, &ResizeTarget::scale);
  const double scale = aspect == ResizeAspect::kNotLarger ? least.scale : most.scale;
  for (ResizeTarget& target : targets) {
    target = {.axis = target.axis};
    if (least.scale < 0) continue;
    target.scale = scale;
    const double length = std::round(scale * shape[target.axis].number());
    target.output = std::min<double>(length, kMaxResizedLength + 1);
  }
}

template <typename T>
std::vector<T> ResampleAxis(const std::vector<T>& values, const AxisTaps& taps, T outside,
                            TensorShape& shape) {
  const AroundAxis view(shape, taps.axis);
  shape[taps.axis] = taps.output;
  std::vector<T> results(NumElements(shape));
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const int64_t index = i / view.inner % taps.output;
    const T* line = &values[i / view.inner / taps.output * view.size * view.inner + i % view.inner];
    for (int64_t tap = index * taps.count; tap < (index + 1) * taps.count; ++tap) {
      const T value = line[taps.sources[tap] * view.inner];
      results[i] = taps.count == 1 ? value : static_cast<T>(results[i] + value * taps.weights[tap]);
    }
    if (std::ranges::binary_search(taps.outside, index)) results[i] = outside;
  }
  return results;
}

class ResizeOp final : public OpWith<Resize> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    OpTraits traits = {.name = "Resize", .max_inputs = 4};
    traits.shape_inputs = {kResizeScales, kResizeSizes};
    if (crops()) traits.shape_inputs.push_back(kResizeRegion);
    if (only_copies()) traits.copied_inputs = {0};
    return traits;
  }

  DataType OutputType(int /*output*/, Facts inputs) const override {
    return attributes().quantization ? attributes().quantization->output.type : inputs[0].type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    if (attributes().quantization && attributes().mode != ResizeMode::kLinear) {
      return Unsupported("only linear resizing has a quantised form");
    }
    TENON_RETURN_IF_ERROR(CheckCodes(attributes().quantization, x));
    if (x.type == DataType::kBool && !only_copies()) return Invalid("the input cannot be bool");
    TENON_ASSIGN_OR_RETURN(const std::vector<ResizeTarget> targets, Targets(inputs));
    outputs[0].shape = x.shape;
    for (const ResizeTarget& target : targets) {
      const Dim& output = outputs[0].shape[target.axis] = target.output;
      if (!output.is_number() || output == x.shape[target.axis]) continue;
      if (x.shape[target.axis] == 0) return Invalid("axis ", target.axis, " is empty");
      if (output.number() > kMaxResizedLength) {
        return Exhausted("an axis can be resized to at most ", kMaxResizedLength);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const Resize& op = attributes();
    TENON_ASSIGN_OR_RETURN(const std::vector<AxisTaps> plan, TapsFor(inputs));
    TensorShape shape = inputs[0].shape();
    if (only_copies() && !IsFloat(inputs[0].type())) {
      std::vector<int64_t> values = ToIntegers(inputs[0]);
      for (const AxisTaps& taps : plan) values = ResampleAxis<int64_t>(values, taps, 0, shape);
      StoreIntegers(values, outputs[0]);
      return absl::OkStatus();
    }
    std::vector<double> values = ReadReals(inputs[0], op.quantization);
    for (const AxisTaps& taps : plan) {
      values = ResampleAxis<double>(values, taps, op.extrapolation_value, shape);
    }
    if (!op.quantization && !IsFloat(inputs[0].type())) {
      for (double& value : values) value = std::nearbyint(value);
    }
    WriteReals(std::move(values), op.quantization, outputs[0]);
    return absl::OkStatus();
  }

  // A source and a weight for each tap, here and again in the resampler.
  double TableBytes(Facts inputs, std::span<const Fact> outputs) const override {
    const Resize& op = attributes();
    double cells = 0;
    for (const auto [from, to] : std::views::zip(inputs[0].sizes(), outputs[0].sizes())) {
      if (from != to || crops()) cells += op.antialias ? std::max(from, to) : to;
    }
    const int taps = op.mode == ResizeMode::kNearest ? 1 : op.mode == ResizeMode::kCubic ? 4 : 2;
    return cells * taps * 2 * (sizeof(int64_t) + sizeof(double));
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const Resize& op = attributes();
    const TensorInfo x = inputs[0].info();
    TENON_ASSIGN_OR_RETURN(std::vector<AxisTaps> axes, TapsFor(inputs));
    const auto one_pass = [](std::string name, auto plan) {
      return SureKernel(std::move(name), [plan = std::move(plan)](const KernelArgs& args) {
        plan.Run(args.inputs[0], args.outputs[0], args.pool);
      });
    };
    if (!op.quantization && (only_copies() || axes.empty())) {
      return one_pass("nearest", NearestResampler(x, std::move(axes)));
    }
    if (x.type != DataType::kFloat32 && x.type > DataType::kUint16) return Kernel{};
    const auto [from, to] = CodeScalesOf(op.quantization, x.type);
    // In int8 it rounds ties up, which is only good enough for quantised numbers.
    if (auto plan = BilinearResampler::Create(x.shape, axes, from, to);
        plan && (op.quantization || IsFloat(x.type))) {
      return one_pass(VectorKernelName("bilinear"), *std::move(plan));
    }
    SeparableResampler plan(x.shape, std::move(axes), from, to, op.extrapolation_value);
    const size_t scratch_bytes = plan.scratch_bytes();
    auto run = [plan = std::move(plan)](const KernelArgs& args) {
      plan.Run(args.inputs[0], args.outputs[0], args.scratch, args.pool);
    };
    return SureKernel(VectorKernelName("separable resize"), std::move(run), scratch_bytes);
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    const auto targets = Targets(inputs);
    if (input != 0 || !targets.ok()) return false;
    const auto target = std::ranges::find(*targets, axis, &ResizeTarget::axis);
    return target == targets->end() || (target->scale == 1 && !crops());
  }

 private:
  bool crops() const { return attributes().coordinates == ResizeCoordinates::kTfCropAndResize; }
  bool only_copies() const { return attributes().mode == ResizeMode::kNearest && !crops(); }

  absl::StatusOr<std::vector<int>> Axes(int rank) const {
    if (!attributes().axes.empty()) return ResolveAxes(attributes().axes, rank);
    if (rank == 0) return Invalid("the input cannot be a scalar");
    std::vector<int> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

  absl::StatusOr<std::vector<ResizeTarget>> Targets(Facts inputs) const {
    const Dims& shape = inputs[0].shape;
    TENON_ASSIGN_OR_RETURN(const std::vector<int> axes, Axes(inputs[0].rank()));
    const auto check_length = [&](int input, const char* name, int64_t length) {
      if (MayEqual(Product(inputs[input].shape), length)) return absl::OkStatus();
      return Invalid(name, " must hold ", length, " values, but is ", inputs[input].ToString());
    };
    const int64_t count = std::ssize(axes);
    if (crops() && IsGiven(inputs, kResizeRegion)) {
      TENON_RETURN_IF_ERROR(check_length(kResizeRegion, "the region", 2 * count));
    }
    const bool by_size = IsGiven(inputs, kResizeSizes);
    if (!by_size && !IsGiven(inputs, kResizeScales)) return Invalid("needs scales or sizes");
    const int given = by_size ? kResizeSizes : kResizeScales;
    TENON_RETURN_IF_ERROR(check_length(given, by_size ? "sizes" : "scales", count));

    std::vector<ResizeTarget> targets;
    for (const int axis : axes) targets.push_back({.axis = axis});
    if (!by_size) {
      const std::optional<std::vector<double>> scales = inputs[given].Doubles();
      for (int64_t i = 0; scales && i < count; ++i) {
        targets[i].scale = (*scales)[i];
        TENON_ASSIGN_OR_RETURN(targets[i].output, ScaledLength(shape[axes[i]], targets[i].scale));
      }
      return targets;
    }
    TENON_RETURN_IF_ERROR(ExpectInteger(inputs[given], "sizes"));
    const bool stretches = attributes().aspect == ResizeAspect::kStretch;
    const Dims sizes = inputs[given].Elements().value_or(Dims(count));
    for (int64_t i = 0; i < count; ++i) {
      const Dim& input = shape[axes[i]];
      targets[i].output = sizes[i];
      if (sizes[i].is_number() && sizes[i].number() < 0) return Invalid("a size is negative");
      if (input == 0 && !stretches) return Invalid("axis ", axes[i], " is empty");
      if (sizes[i].is_number() && input.is_number() && input != 0) {
        targets[i].scale = static_cast<double>(sizes[i].number()) / input.number();
      } else if (sizes[i] == input && stretches) {
        targets[i].scale = 1;
      }
    }
    if (!stretches) KeepAspect(attributes().aspect, shape, targets);
    return targets;
  }

  // The axes that change. Those that shrink come first, so that no step outgrows both ends.
  absl::StatusOr<std::vector<AxisTaps>> TapsFor(Facts inputs) const {
    TENON_ASSIGN_OR_RETURN(const std::vector<ResizeTarget> targets, Targets(inputs));
    std::optional<std::vector<double>> region;
    if (crops() && IsGiven(inputs, kResizeRegion)) region = inputs[kResizeRegion].Doubles();
    std::vector<AxisTaps> plan;
    for (size_t i = 0; i < targets.size(); ++i) {
      const ResizeTarget& target = targets[i];
      ResizedAxis axis = {target.axis, inputs[0].shape[target.axis].number(),
                          target.output.number(), target.scale};
      if (region) {
        axis.region_start = (*region)[i];
        axis.region_end = (*region)[targets.size() + i];
      }
      if (axis.scale == 1 && axis.region_start == 0 && axis.region_end == 1) continue;
      plan.push_back(TapsOf(attributes(), axis));
    }
    std::ranges::sort(plan, {}, [](const AxisTaps& taps) {
      return std::pair(taps.output > taps.input, -taps.axis);
    });
    return plan;
  }

  absl::StatusOr<std::vector<AxisTaps>> TapsFor(Inputs inputs) const {
    std::vector<Fact> facts(inputs.size());
    std::vector<const Fact*> operands(inputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      if (!inputs.has(i)) continue;
      facts[i] = Fact::Of(inputs[i].info());
      operands[i] = &facts[i];
      if (i == 0) continue;
      TENON_ASSIGN_OR_RETURN(facts[i].constant,
                             OwnedTensor::CopyOf(inputs[i].info(), inputs[i].bytes()));
    }
    return TapsFor(Facts(operands));
  }
};

}  // namespace

OpPtr MakeOp(Resize attributes) { return std::make_shared<ResizeOp>(std::move(attributes)); }

}  // namespace tenon
