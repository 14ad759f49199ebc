#include "runtime/ops/select.h"

#include <cstring>

#include "runtime/kernels/vector/plain_loops.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class SelectOp final : public OpWith<Select> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Select", .kind = OpKind::kElementwise, .required_inputs = 3};
  }

  DataType OutputType(int /*output*/, Facts inputs) const override { return inputs[1].type; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectType(inputs[0], DataType::kBool, "the condition"));
    TENON_RETURN_IF_ERROR(ExpectType(inputs[2], inputs[1].type, "the second choice"));
    TENON_ASSIGN_OR_RETURN(const Dims choices, Broadcast(inputs[1].shape, inputs[2].shape));
    TENON_ASSIGN_OR_RETURN(outputs[0].shape, Broadcast(inputs[0].shape, choices));
    CombineElements(inputs, outputs[0], [](const Dims& each) {
      if (each[0].is_number()) return each[each[0] == 0 ? 2 : 1];
      return each[1] == each[2] ? each[1] : Dim();
    });
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const TensorShape& shape = outputs[0].shape();
    const auto conditions = BroadcastValues(ToIntegers(inputs[0]), inputs[0].shape(), shape);
    const size_t size = SizeOf(outputs[0].type());
    for (const int choice : {1, 2}) {
      const std::vector<int64_t> positions = BroadcastPositions(inputs[choice].shape(), shape);
      for (size_t i = 0; i < positions.size(); ++i) {
        if ((conditions[i] != 0) != (choice == 1)) continue;
        std::memcpy(&outputs[0].mutable_bytes()[i * size],
                    &inputs[choice].bytes()[positions[i] * size], size);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    return ElementwiseKernel("select", inputs, 3, outputs[0], 0.7,
                             FindSelect(SizeOf(outputs[0].type)));
  }
};

}  // namespace

OpPtr MakeOp(Select attributes) { return std::make_shared<SelectOp>(attributes); }

}  // namespace tenon
