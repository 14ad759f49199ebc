#include "runtime/ops/shape.h"

#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class ShapeOp : public OpWith<Shape> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "Shape", .accepts_unknown_rank = true}; }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override { return DataType::kInt64; }

  // The elements make it a constant of every plan, so it never runs.
  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    outputs[0].shape = {inputs[0].has_rank ? Dim(inputs[0].rank()) : Dim()};
    if (inputs[0].has_rank) outputs[0].elements = inputs[0].shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    StoreIntegers(inputs[0].shape(), outputs[0]);
    return absl::OkStatus();
  }
};

}  // namespace

OpPtr MakeOp(Shape attributes) { return std::make_shared<ShapeOp>(attributes); }

}  // namespace tenon
