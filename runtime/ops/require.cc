#include "runtime/ops/require.h"

#include <algorithm>

#include "runtime/graph/infer.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

class RequireOp : public OpWith<Require> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "Require", .required_inputs = 2}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectType(inputs[1], DataType::kBool, "the condition"));
    outputs[0].shape = inputs[0].shape;
    // A plan learns of a condition that the shapes settle.
    if (inputs[1].Scalar() == 0) return attributes().otherwise;
    return ExpectOneElement(inputs[1], "the condition");
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    return RunKernelOnce(KernelFor(inputs[0].bytes().size()), inputs, outputs);
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    return KernelFor(inputs[0].num_elements() * SizeOf(inputs[0].type));
  }

 private:
  Kernel KernelFor(size_t bytes) const {
    return {"require", [this, bytes](const KernelArgs& args) {
              if (!*args.in<Bool>(1)) return attributes().otherwise;
              std::copy_n(args.in<std::byte>(0), bytes, args.out<std::byte>(0));
              return absl::OkStatus();
            }};
  }
};

}  // namespace

OpPtr MakeOp(Require attributes) { return std::make_shared<RequireOp>(std::move(attributes)); }

}  // namespace tenon
