#include "runtime/ops/local_response_norm.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class LocalResponseNormOp final : public OpWith<LocalResponseNorm> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "LocalResponseNorm"}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectFloat(inputs[0], "the input"));
    if (attributes().channels_before < 0 || attributes().channels_after < 0) {
      return Invalid("the window's size cannot be negative");
    }
    outputs[0].shape = inputs[0].shape;
    return ResolveAxis(-1, inputs[0].rank()).status();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const LocalResponseNorm& op = attributes();
    const std::vector<double> x = ToDoubles(inputs[0]);
    const int64_t channels = inputs[0].shape().back();
    std::vector<double> results(x.size());
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t first = i - std::min(op.channels_before, i % channels);
      const int64_t last = i + std::min(op.channels_after, channels - 1 - i % channels);
      double squares = 0;
      for (int64_t near = first; near <= last; ++near) squares += x[near] * x[near];
      results[i] = x[i] * std::pow(op.bias + op.alpha * squares, -op.beta);
    }
    StoreDoubles(results, outputs[0]);
    return absl::OkStatus();
  }

  bool KeepsRowsApart(Facts inputs, int /*input*/, int axis) const override {
    return axis != inputs[0].rank() - 1;
  }
};

}  // namespace

OpPtr MakeOp(LocalResponseNorm attributes) {
  return std::make_shared<LocalResponseNormOp>(attributes);
}

}  // namespace tenon
