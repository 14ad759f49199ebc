#include "runtime/ops/conv.h"

#include "runtime/ops/convolution_op.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

class ConvOp : public ProductOp<ConvOp, Conv> {
 public:
  using ProductOp::ProductOp;

  OpTraits traits() const override {
    return {.name = "Conv", .required_inputs = 2, .max_inputs = 7};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Conv& conv = attributes();
    TENON_RETURN_IF_ERROR(CheckConvolution(conv.arithmetic, conv.clamp, conv.groups, inputs));
    TENON_ASSIGN_OR_RETURN(Dims spatial,
                           InferWindow(conv.window, SpatialDims(inputs[kProductInput].shape),
                                       SpatialDims(inputs[kProductWeights].shape)));
    outputs[0].shape = ConvolutionShape(inputs, std::move(spatial));
    return CheckAddend(conv.arithmetic, inputs, outputs[0].shape);
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const Conv& conv = attributes();
    EvaluateConvolution(conv.arithmetic, conv.clamp, conv.groups,
                        ResolveWindow(conv.window, SpatialSizes(inputs[kProductInput].shape()),
                                      SpatialSizes(inputs[kProductWeights].shape())),
                        Direction::kForward, inputs, outputs[0]);
    return absl::OkStatus();
  }

  ProductWeights DescribeWeights(Facts inputs) const {
    return ConvolutionWeights(attributes().window, attributes().groups, inputs);
  }

  ProductCalls DescribeCalls(Facts inputs, const TensorShape& /*output*/) const {
    return ConvolutionCalls(
        ResolveWindow(attributes().window, SpatialSizes(inputs[kProductInput].sizes()),
                      SpatialSizes(inputs[kProductWeights].sizes())),
        inputs);
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    return (input == kProductInput || input == kProductAddend) && axis == 0 &&
           TreatsRowsAlike(attributes().arithmetic, inputs);
  }

  int64_t MultiplyAdds(Facts inputs, std::span<const Fact> outputs) const override {
    const TensorShape weights = inputs[kProductWeights].sizes();
    return CountWork(outputs[0].num_elements(), NumElements(std::span(weights).subspan(1)));
  }
};

}  // namespace

OpPtr MakeOp(Conv attributes) { return std::make_shared<ConvOp>(std::move(attributes)); }

}  // namespace tenon
