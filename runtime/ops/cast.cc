#include "runtime/ops/cast.h"

#include "runtime/kernels/vector/plain_loops.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class CastOp final : public OpWith<Cast> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "Cast", .kind = OpKind::kElementwise}; }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override { return attributes().to; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    outputs[0].shape = inputs[0].shape;
    CombineElements(inputs, outputs[0], [&](const Dims& each) {
      if (attributes().to != DataType::kBool) return each[0];
      return each[0].is_number() ? Dim(each[0] == 0 ? 0 : 1) : Dim();
    });
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    if (IsFloat(inputs[0].type()) || IsFloat(attributes().to)) {
      StoreDoubles(ToDoubles(inputs[0]), outputs[0]);
    } else {
      StoreIntegers(ToIntegers(inputs[0]), outputs[0]);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    return ElementwiseKernel(
        "cast", inputs, 1, outputs[0], 1,
        [from = inputs[0].type, to = attributes().to](const void* const* x, void* y, int64_t n) {
          ConvertElements(from, x[0], to, y, n);
        });
  }
};

}  // namespace

OpPtr MakeOp(Cast attributes) { return std::make_shared<CastOp>(attributes); }

}  // namespace tenon
