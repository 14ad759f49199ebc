#include "runtime/ops/range.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

template <typename T>
absl::Status CountUp(const KernelArgs& args, int64_t count) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  const auto start = static_cast<Wide>(*args.in<T>(0));
  const auto delta = static_cast<Wide>(*args.in<T>(2));
  for (int64_t i = 0; i < count; ++i) args.out<T>(0)[i] = static_cast<T>(start + i * delta);
  return absl::OkStatus();
}

class RangeOp : public OpWith<Range> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Range", .required_inputs = 3, .shape_inputs = {0, 1, 2}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    constexpr double kMaxCount = 0x1p48;
    for (int i = 0; i < 3; ++i) {
      TENON_RETURN_IF_ERROR(ExpectType(inputs[i], inputs[0].type, "each bound"));
      TENON_RETURN_IF_ERROR(ExpectOneElement(inputs[i], "each bound"));
    }
    if (inputs[2].Scalar() == 0) return Invalid("the step cannot be 0");
    Dim& count = outputs[0].shape.emplace_back();
    if (!IsFloat(inputs[0].type)) {
      const auto bound = [&](int i) { return inputs[i].Elements().value_or(Dims(1))[0]; };
      if (bound(0) == 0 && bound(2) == 1 && !bound(1).is_number()) count = bound(1);
      const Dim steps = 0 - (bound(0) - bound(1)) / bound(2);
      if (steps.is_number()) count = std::max<int64_t>(0, steps.number());
    } else if (inputs[0].constant && inputs[1].constant && inputs[2].constant) {
      const double steps = (*inputs[1].Scalar() - *inputs[0].Scalar()) / *inputs[2].Scalar();
      if (std::isnan(steps) || steps > kMaxCount) return Invalid("the range has no usable length");
      // In the bounds' own precision, 0.3 / 0.1 is 3 and not a hair more.
      const double rounded =
          inputs[0].type == DataType::kFloat64 ? steps : static_cast<float>(steps);
      count = static_cast<int64_t>(std::max(0.0, std::ceil(rounded)));
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    if (IsFloat(inputs[0].type())) {
      StoreDoubles(Values(ToDoubles(inputs[0])[0], ToDoubles(inputs[2])[0], outputs[0]),
                   outputs[0]);
    } else {
      StoreIntegers(Values(ToIntegers(inputs[0])[0], ToIntegers(inputs[2])[0], outputs[0]),
                    outputs[0]);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const DataType type = inputs[0].type;
    const auto fill = type == DataType::kFloat32 ? CountUp<float>
                      : type == DataType::kInt32 ? CountUp<int32_t>
                      : type == DataType::kInt64 ? CountUp<int64_t>
                                                 : nullptr;
    if (fill == nullptr) return Kernel{};
    const int64_t count = outputs[0].num_elements();
    return Kernel{"range", [fill, count](const KernelArgs& args) { return fill(args, count); }};
  }

 private:
  template <typename T>
  static std::vector<T> Values(T start, T delta, const Tensor& output) {
    std::vector<T> values(output.num_elements());
    for (int64_t i = 0; i < output.num_elements(); ++i) values[i] = start + i * delta;
    return values;
  }
};

}  // namespace

OpPtr MakeOp(Range attributes) { return std::make_shared<RangeOp>(attributes); }

}  // namespace tenon
