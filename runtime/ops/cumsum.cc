#include "runtime/ops/cumsum.h"

#include <algorithm>

#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// Integers are summed as unsigned, so that they wrap around.
template <typename T>
void RunningSums(const CumSum& form, const AroundAxis& shape, const T* x, T* sums) {
  const int64_t step = form.reverse ? -shape.inner : shape.inner;
  const int64_t lag = form.exclusive ? step : 0;
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    int64_t row = (outer * shape.size + (form.reverse ? shape.size - 1 : 0)) * shape.inner;
    for (int64_t i = row; i < row + shape.inner; ++i) sums[i] = form.exclusive ? T{0} : x[i];
    for (int64_t left = shape.size - 1; left > 0; --left) {
      row += step;
      for (int64_t i = row; i < row + shape.inner; ++i) sums[i] = sums[i - step] + x[i - lag];
    }
  }
}

template <typename T>
Kernel CumSumKernel(CumSum form, AroundAxis shape) {
  return {.name = "cumsum", .run = [=](const KernelArgs& args) {
            RunningSums(form, shape, args.in<T>(0), args.out<T>(0));
            return absl::OkStatus();
          }};
}

class CumSumOp final : public OpWith<CumSum> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "CumSum", .required_inputs = 2, .shape_inputs = {1}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    if (inputs[0].type == DataType::kBool) return Invalid("cannot sum bool");
    TENON_RETURN_IF_ERROR(ExpectInteger(inputs[1], "the axis"));
    TENON_RETURN_IF_ERROR(ExpectOneElement(inputs[1], "the axis"));
    if (const auto axis = inputs[1].Integers()) {
      TENON_RETURN_IF_ERROR(ResolveAxis((*axis)[0], inputs[0].rank()).status());
    }
    outputs[0].shape = inputs[0].shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const ConstTensor& x = inputs[0];
    const AroundAxis shape(x.shape(), PositiveAxis(ToIntegers(inputs[1])[0], x.rank()));
    if (IsFloat(x.type())) {
      std::vector<double> sums(x.num_elements());
      RunningSums(attributes(), shape, ToDoubles(x).data(), sums.data());
      StoreDoubles(sums, outputs[0]);
    } else {
      std::vector<int64_t> sums(x.num_elements());
      RunningSums(attributes(), shape, reinterpret_cast<const uint64_t*>(ToIntegers(x).data()),
                  reinterpret_cast<uint64_t*>(sums.data()));
      StoreIntegers(sums, outputs[0]);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const Fact& x = inputs[0];
    const AroundAxis shape(x.sizes(), PositiveAxis((*inputs[1].Integers())[0], x.rank()));
    if (x.type == DataType::kFloat32) return CumSumKernel<float>(attributes(), shape);
    if (x.type == DataType::kInt32) return CumSumKernel<uint32_t>(attributes(), shape);
    if (x.type == DataType::kInt64) return CumSumKernel<uint64_t>(attributes(), shape);
    return Kernel{};
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    const auto summed = inputs[1].Integers();
    return input == 0 && summed && axis != PositiveAxis((*summed)[0], inputs[0].rank());
  }
};

}  // namespace

OpPtr MakeOp(CumSum attributes) { return std::make_shared<CumSumOp>(attributes); }

}  // namespace tenon
