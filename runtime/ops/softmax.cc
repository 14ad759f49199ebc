#include "runtime/ops/softmax.h"

#include <algorithm>
#include <cmath>

#include "runtime/kernels/vector/lines.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class SoftmaxOp final : public OpWith<Softmax> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = attributes().logarithm ? "LogSoftmax" : "Softmax"};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectFloat(inputs[0], "the input"));
    outputs[0].shape = inputs[0].shape;
    return ResolveAxis(attributes().axis, inputs[0].rank()).status();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    std::vector<double> values = ToDoubles(inputs[0]);
    for (double& value : values) value *= attributes().beta;
    const AroundAxis view(inputs[0].shape(), PositiveAxis(attributes().axis, inputs[0].rank()));
    for (int64_t line = 0; line < view.outer * view.inner; ++line) {
      const auto at = [&](int64_t i) -> double& {
        return values[(line / view.inner * view.size + i) * view.inner + line % view.inner];
      };
      int64_t best = 0;
      for (int64_t i = 1; i < view.size; ++i) best = at(i) > at(best) ? i : best;
      const double largest = at(best);
      // The sum of the exponentials, less 1.
      double excess = 0;
      for (int64_t i = 0; i < view.size; ++i) excess += std::exp(at(i) - largest) - (i == best);
      for (int64_t i = 0; i < view.size; ++i) {
        const double shifted = at(i) - largest;
        at(i) = attributes().logarithm ? shifted - std::log1p(excess)
                                       : std::exp(shifted) / (1 + excess);
      }
    }
    StoreDoubles(values, outputs[0]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    if (inputs[0].type != DataType::kFloat32) return Kernel{};
    const Softmax& op = attributes();
    const AroundAxis view(inputs[0].sizes(), PositiveAxis(op.axis, inputs[0].rank()));
    const auto softmax = ActiveLoops().softmax;
    return SureKernel(VectorKernelName("softmax"), [=](const KernelArgs& args) {
      ForEachLineGroup(args.pool, view.outer, view.size, view.inner, 1.2,
                       [&](int64_t element, int64_t /*line*/, const Lines& lines) {
                         softmax(args.in<float>(0) + element, args.out<float>(0) + element, lines,
                                 op.beta, op.logarithm);
                       });
    });
  }

  bool KeepsRowsApart(Facts inputs, int /*input*/, int axis) const override {
    return axis != PositiveAxis(attributes().axis, inputs[0].rank());
  }
};

}  // namespace

OpPtr MakeOp(Softmax attributes) { return std::make_shared<SoftmaxOp>(attributes); }

}  // namespace tenon
