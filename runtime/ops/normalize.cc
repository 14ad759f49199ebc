#include "runtime/ops/normalize.h"

#include <cmath>
#include <numeric>

#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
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
