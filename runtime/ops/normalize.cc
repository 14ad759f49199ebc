#include "runtime/ops/normalize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/base/arithmetic.h"
#include "runtime/base/parallel.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

absl::Status CheckSpreadsOver(const Fact& factor, const Fact& x, absl::string_view what) {
  TENON_RETURN_IF_ERROR(ExpectFloat(factor, what));
  bool fits = factor.rank() <= x.rank();
  for (int i = 0; fits && i < factor.rank(); ++i) {
    const Dim& size = factor.shape[i];
    fits = MayEqual(size, 1) || MayEqual(size, x.shape[x.rank() - factor.rank() + i]);
  }
  if (fits) return absl::OkStatus();
  return Invalid(what, " of ", ToString(factor.shape), " does not broadcast to ",
                 ToString(x.shape));
}

// How a scale or a bias lies over the rows that are normalised.
struct NormFactor {
  enum Form : uint8_t { kAbsent, kPerRow, kPerColumn, kOther };

  NormFactor(const Fact* factor, const Fact& x, int first_axis) {
    if (factor == nullptr) return;
    TensorShape own = factor->sizes();
    own.insert(own.begin(), x.rank() - own.size(), 1);
    const TensorShape all = x.sizes();
    count = factor->num_elements();
    const int64_t columns = NumElements(std::span(own).subspan(first_axis));
    const auto first_varying = std::ranges::find_if(own, [](int64_t size) { return size != 1; });
    const auto matches_up_to = [&](int end) {
      const int64_t begin = std::min<int64_t>(first_varying - own.begin(), end);
      return std::equal(own.begin() + begin, own.begin() + end, all.begin() + begin);
    };
    if (columns == 1) {
      form = matches_up_to(first_axis) ? kPerRow : kOther;
    } else {
      form = columns == count && count == NumElements(std::span(all).subspan(first_axis))
                 ? kPerColumn
                 : kOther;
    }
  }

  RowFactor In(const KernelArgs& args, int input) const {
    if (form == kPerColumn) return {.columns = args.in<float>(input)};
    return form == kPerRow ? RowFactor{.rows = args.in<float>(input), .period = count}
                           : RowFactor{};
  }

  Form form = kAbsent;
  int64_t count = 1;  // Values for rows repeat after so many.
};

// A scale or bias that goes by row or by column is applied in the same pass.
Kernel NormalizeRowsKernel(const Normalize& op, Facts inputs, NormFactor scale, NormFactor bias) {
  const AroundAxis view(inputs[0].sizes(), PositiveAxis(op.first_axis, inputs[0].rank()));
  const int64_t size = view.size * view.inner;
  const auto normalize = ActiveLoops().normalize;
  return SureKernel(VectorKernelName("normalize"), [=](const KernelArgs& args) {
    ParallelFor(args.pool, view.outer, size / 2 + 50, [&](int64_t begin, int64_t end) {
      normalize(args.in<float>(0), args.out<float>(0), begin, end,
                {size, op.epsilon, op.center, scale.In(args, 1), bias.In(args, 2)});
    });
  });
}

// Follows `first` with a pass that multiplies or adds one of the inputs.
Kernel ThenApply(const Kernel& first, BinaryKind kind, Facts inputs, int input) {
  const TensorInfo x = inputs[0].info();
  const BroadcastPlan plan(std::array{x, inputs[input].info()}, x, 0.4);
  const BinaryLoop loop = ActiveLoops().find_binary(kind);
  const size_t stage_bytes =
      RoundUp(NumElements(x.shape) * sizeof(float), kAlignment) + kTailPadding;
  const auto run = [=](const KernelArgs& args) {
    void* const stage = args.scratch;
    const absl::Status status =
        first.run({args.inputs, &stage, args.scratch + stage_bytes, args.pool});
    const std::array<const void*, 2> operands = {stage, args.inputs[input]};
    plan.Run(operands.data(), args.outputs[0], args.pool,
             [&](const void* const* in, void* y, int64_t n) {
               loop(static_cast<const float*>(in[0]), static_cast<const float*>(in[1]),
                    static_cast<float*>(y), n, {});
             });
    return status;
  };
  return {first.name, run, stage_bytes + first.scratch_bytes};
}

class NormalizeOp final : public OpWith<Normalize> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "Normalize", .max_inputs = 3}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectFloat(inputs[0], "the input"));
    if (inputs.has(1)) TENON_RETURN_IF_ERROR(CheckSpreadsOver(inputs[1], inputs[0], "the scale"));
    if (inputs.has(2)) TENON_RETURN_IF_ERROR(CheckSpreadsOver(inputs[2], inputs[0], "the bias"));
    outputs[0].shape = inputs[0].shape;
    return ResolveAxis(attributes().first_axis, inputs[0].rank()).status();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const TensorShape& shape = inputs[0].shape();
    std::vector<double> values = ToDoubles(inputs[0]);
    const AroundAxis view(shape, PositiveAxis(attributes().first_axis, inputs[0].rank()));
    const int64_t size = view.size * view.inner;
    for (int64_t i = 0; i < view.outer; ++i) {
      const std::span row(&values[i * size], size);
      const double mean = std::accumulate(row.begin(), row.end(), 0.0) / size;
      for (double& value : row) value -= attributes().center ? mean : 0;
      const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / size;
      for (double& value : row) value /= std::sqrt(variance + attributes().epsilon);
    }
    for (const int input : {1, 2}) {
      if (!inputs.has(input)) continue;
      const auto spread = BroadcastValues(ToDoubles(inputs[input]), inputs[input].shape(), shape);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = input == 1 ? values[i] * spread[i] : values[i] + spread[i];
      }
    }
    StoreDoubles(values, outputs[0]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    for (int i = 0; i < inputs.size(); ++i) {
      if (inputs.has(i) && inputs[i].type != DataType::kFloat32) return Kernel{};
    }
    const int first_axis = PositiveAxis(attributes().first_axis, inputs[0].rank());
    const NormFactor scale(inputs.find(1), inputs[0], first_axis);
    NormFactor bias(inputs.find(2), inputs[0], first_axis);
    if (scale.form == NormFactor::kOther && inputs.has(2)) bias.form = NormFactor::kOther;
    Kernel kernel = NormalizeRowsKernel(attributes(), inputs, scale, bias);
    if (scale.form == NormFactor::kOther) kernel = ThenApply(kernel, BinaryKind::kMul, inputs, 1);
    if (bias.form == NormFactor::kOther) kernel = ThenApply(kernel, BinaryKind::kAdd, inputs, 2);
    return kernel;
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    if (input != 0) return false;
    const int rank = inputs[0].rank();
    for (const int other : {1, 2}) {
      if (!inputs.has(other)) continue;
      const int own_axis = axis - (rank - inputs[other].rank());
      if (own_axis >= 0 && inputs[other].shape[own_axis] != 1) return false;
    }
    return axis < PositiveAxis(attributes().first_axis, rank);
  }
};

}  // namespace

OpPtr MakeOp(Normalize attributes) { return std::make_shared<NormalizeOp>(attributes); }

}  // namespace tenon
