#include "runtime/ops/non_zero.h"

#include "absl/functional/function_ref.h"

namespace tenon {
namespace {

// Calls `visit` with the row-major position of each element that is not 0.
void ForEachNonZero(const ConstTensor& x, absl::FunctionRef<void(int64_t)> visit) {
  VisitType(x.type(), [&]<typename T>(T) {
    const std::span<const T> values = x.values<T>();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if constexpr (std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>) {
        if (static_cast<double>(values[i]) != 0) visit(i);
      } else {
        if (static_cast<bool>(values[i])) visit(i);
      }
    }
  });
}

class NonZeroOp final : public OpWith<NonZero> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "NonZero", .kind = OpKind::kDataDependent}; }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override { return DataType::kInt64; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    outputs[0].shape = {inputs[0].rank(), Dim()};
    return absl::OkStatus();
  }

  absl::Status EvaluateDynamic(Inputs inputs, std::span<OwnedTensor> outputs,
                               RunServices& services) const override {
    const ConstTensor& x = inputs[0];
    int64_t count = 0;
    ForEachNonZero(x, [&](int64_t /*position*/) { ++count; });
    TENON_ASSIGN_OR_RETURN(outputs[0], services.Allocate({{x.rank(), count}, DataType::kInt64}));
    const std::span<int64_t> indices = outputs[0].mutable_values<int64_t>();
    int64_t column = 0;
    ForEachNonZero(x, [&](int64_t position) {
      for (int axis = x.rank() - 1; axis >= 0; --axis) {
        indices[axis * count + column] = position % x.shape()[axis];
        position /= x.shape()[axis];
      }
      ++column;
    });
    return absl::OkStatus();
  }
};

}  // namespace

OpPtr MakeOp(NonZero attributes) { return std::make_shared<NonZeroOp>(attributes); }

}  // namespace tenon
