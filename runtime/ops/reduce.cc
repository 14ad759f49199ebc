#include "runtime/ops/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime/kernels/vector/reduction.h"
#include "runtime/ops/codes.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// Whether each axis is reduced. Without a list, all are.
absl::StatusOr<std::vector<bool>> ReducedAxes(const std::optional<std::vector<int64_t>>& axes,
                                              int rank) {
  std::vector<bool> reduced(rank, !axes);
  if (!axes) return reduced;
  for (const int64_t axis : *axes) {
    TENON_ASSIGN_OR_RETURN(const int positive, ResolveAxis(axis, rank));
    reduced[positive] = true;
  }
  return reduced;
}

bool KnowsReducedAxes(Facts inputs) {
  return !inputs.has(1) || inputs[1].constant || Product(inputs[1].shape) == 0;
}

// Only if KnowsReducedAxes.
absl::StatusOr<std::vector<bool>> ReducedAxes(Facts inputs) {
  if (!inputs.has(1)) return ReducedAxes(std::nullopt, inputs[0].rank());
  return ReducedAxes(inputs[1].Integers().value_or(std::vector<int64_t>()), inputs[0].rank());
}

// The result over no elements.
double ReduceIdentity(ReduceKind kind) {
  if (kind == ReduceKind::kMin) return std::numeric_limits<double>::infinity();
  if (kind == ReduceKind::kMax) return -std::numeric_limits<double>::infinity();
  return kind == ReduceKind::kProduct ? 1 : 0;
}

double ReduceReals(ReduceKind kind, double total, double value) {
  if (kind == ReduceKind::kMin) return std::isnan(value) ? value : std::min(total, value);
  if (kind == ReduceKind::kMax) return std::isnan(value) ? value : std::max(total, value);
  return kind == ReduceKind::kProduct ? total * value : total + value;
}

int64_t IntegerIdentity(ReduceKind kind, DataType type) {
  return SaturateTo(type == DataType::kBool ? DataType::kUint8 : type, ReduceIdentity(kind));
}

int64_t ReduceIntegers(ReduceKind kind, DataType type, int64_t total, int64_t value) {
  if (type != DataType::kUint64 || kind < ReduceKind::kMin)
    return CombineIntegers(kind, total, value);
  return IntegerLess(type, value, total) == (kind == ReduceKind::kMin) ? value : total;
}

class ReduceOp final : public OpWith<Reduce> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    constexpr std::array kNames = {"ReduceSum", "ReduceMean", "ReduceProduct", "ReduceMin",
                                   "ReduceMax"};
    return {.name = kNames.at(static_cast<size_t>(kind())), .max_inputs = 2, .shape_inputs = {1}};
  }

  DataType OutputType(int /*output*/, Facts inputs) const override {
    return attributes().quantization ? attributes().quantization->output.type : inputs[0].type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    Fact& output = outputs[0];
    TENON_RETURN_IF_ERROR(CheckTypes(inputs));
    if (!KnowsReducedAxes(inputs)) {
      output.has_rank = attributes().keep_dims;
      if (output.has_rank) output.shape.resize(x.rank());
      return absl::OkStatus();
    }
    TENON_ASSIGN_OR_RETURN(const std::vector<bool> reduced, ReducedAxes(inputs));
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!reduced[axis]) output.shape.push_back(x.shape[axis]);
      if (reduced[axis] && attributes().keep_dims) output.shape.emplace_back(1);
    }
    if (x.elements && kind() == ReduceKind::kProduct && Product(output.shape) == 1) {
      output.elements = {Product(*x.elements)};
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const ConstTensor& x = inputs[0];
    std::optional<std::vector<int64_t>> axes;
    if (inputs.has(1)) axes = ToIntegers(inputs[1]);
    TENON_ASSIGN_OR_RETURN(const std::vector<bool> reduced, ReducedAxes(axes, x.rank()));
    TensorShape kept = x.shape();
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (reduced[axis]) kept[axis] = 1;
    }
    const std::vector<int64_t> targets = BroadcastPositions(kept, x.shape());
    if (IsFloat(x.type()) || attributes().quantization) {
      EvaluateReals(x, targets, outputs[0]);
    } else {
      EvaluateIntegers(x, targets, outputs[0]);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const DataType type = inputs[0].type;
    if (IsFloat(type) ? type != DataType::kFloat32 : type == DataType::kUint64) return Kernel{};
    TENON_ASSIGN_OR_RETURN(const std::vector<bool> reduced, ReducedAxes(inputs));
    const auto [from, to] = CodeScalesOf(attributes().quantization, type);
    const bool integers = !IsFloat(type) && !attributes().quantization;
    const Reduction plan(inputs[0].sizes(), reduced,
                         {kind(), from, to, integers, IntegerIdentity(kind(), type)});
    const auto run = [plan](const KernelArgs& args) {
      plan.Run(args.inputs[0], args.outputs[0], args.scratch, args.pool);
    };
    return SureKernel(integers ? "plain reduce" : VectorKernelName("reduce"), run,
                      plan.scratch_bytes());
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    if (input != 0 || !KnowsReducedAxes(inputs)) return false;
    const auto reduced = ReducedAxes(inputs);
    return reduced.ok() && !(*reduced)[axis];
  }

 private:
  ReduceKind kind() const { return attributes().kind; }

  absl::Status CheckTypes(Facts inputs) const {
    if (inputs.has(1)) TENON_RETURN_IF_ERROR(ExpectInteger(inputs[1], "the axes"));
    if (inputs[0].type == DataType::kBool && kind() < ReduceKind::kMin) {
      return Invalid("the input cannot be bool");
    }
    if (attributes().quantization && kind() > ReduceKind::kMean) {
      return Unsupported("there is no quantised form");
    }
    return CheckCodes(attributes().quantization, inputs[0]);
  }

  void EvaluateReals(const ConstTensor& x, const std::vector<int64_t>& targets,
                     const Tensor& output) const {
    const std::vector<double> values = ReadReals(x, attributes().quantization);
    std::vector<double> totals(output.num_elements(), ReduceIdentity(kind()));
    for (size_t i = 0; i < values.size(); ++i) {
      totals[targets[i]] = ReduceReals(kind(), totals[targets[i]], values[i]);
    }
    if (const int64_t count = x.num_elements() / output.num_elements();
        kind() == ReduceKind::kMean) {
      for (double& total : totals) total /= static_cast<double>(count);
    }
    WriteReals(std::move(totals), attributes().quantization, output);
  }

  void EvaluateIntegers(const ConstTensor& x, const std::vector<int64_t>& targets,
                        const Tensor& output) const {
    const std::vector<int64_t> values = ToIntegers(x);
    const DataType type = x.type();
    std::vector<int64_t> totals(output.num_elements(), IntegerIdentity(kind(), type));
    for (size_t i = 0; i < values.size(); ++i) {
      totals[targets[i]] = ReduceIntegers(kind(), type, totals[targets[i]], values[i]);
    }
    if (const int64_t count = x.num_elements() / output.num_elements();
        kind() == ReduceKind::kMean && count > 0) {
      for (int64_t& total : totals) {
        total = type == DataType::kUint64 ? static_cast<uint64_t>(total) / count : total / count;
      }
    }
    StoreIntegers(totals, output);
  }
};

}  // namespace

OpPtr MakeOp(Reduce attributes) { return std::make_shared<ReduceOp>(attributes); }

}  // namespace tenon
