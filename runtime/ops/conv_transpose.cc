#include "runtime/ops/conv_transpose.h"

#include <algorithm>

#include "runtime/ops/convolution_op.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

constexpr int kTransposedSizesInput = 5;
// Keeps products of sizes and strides far from overflow.
constexpr int64_t kMaxTransposedSize = int64_t{1} << 30;

int64_t AxisEntry(const std::vector<int64_t>& list, size_t axis, int64_t fallback) {
  return list.empty() ? fallback : list[axis];
}

// The output's size before any padding is taken off.
Dim UnpaddedSize(const ConvTranspose& conv, size_t axis, const Dim& input, const Dim& kernel) {
  const int64_t stride = AxisEntry(conv.window.strides, axis, 1);
  return input * stride + ((kernel - 1) * AxisEntry(conv.window.dilations, axis, 1) + 1 - stride +
                           AxisEntry(conv.output_padding, axis, 0));
}

Dim DefaultTransposedSize(const ConvTranspose& conv, size_t axis, const Dim& input,
                          const Dim& kernel) {
  const Window& window = conv.window;
  const Dim spread = input * AxisEntry(window.strides, axis, 1);
  if (window.auto_pad != AutoPad::kExplicit) return spread;
  const Dim margin = UnpaddedSize(conv, axis, 0, kernel) - AxisEntry(window.pads_before, axis, 0) -
                     AxisEntry(window.pads_after, axis, 0);
  return margin == 0 ? spread : spread + margin;
}

std::vector<WindowAxis> ResolveTransposedWindow(const ConvTranspose& conv, const TensorShape& x,
                                                const TensorShape& weights,
                                                const TensorShape& output) {
  const Window& window = conv.window;
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i + 2 < x.size(); ++i) {
    WindowAxis axis = {.input = x[i + 1],
                       .kernel = weights[i + 1],
                       .stride = AxisEntry(window.strides, i, 1),
                       .dilation = AxisEntry(window.dilations, i, 1),
                       .pad_before = AxisEntry(window.pads_before, i, 0),
                       .output = output[i + 1]};
    if (window.auto_pad != AutoPad::kExplicit) {
      const int64_t total = std::max<int64_t>(
          0, UnpaddedSize(conv, i, axis.input, axis.kernel).number() - axis.output);
      axis.pad_before = (window.auto_pad == AutoPad::kSameUpper ? total : total + 1) / 2;
    }
    axes.push_back(axis);
  }
  return axes;
}

absl::Status CheckTransposedSizes(const Dims& sizes, int64_t least, absl::string_view what) {
  for (const Dim& size : sizes) {
    if (size.is_number() && (size.number() < least || size.number() > kMaxTransposedSize)) {
      return Invalid(what, " cannot be ", ToString(sizes));
    }
  }
  return absl::OkStatus();
}

class ConvTransposeOp : public ProductOp<ConvTransposeOp, ConvTranspose> {
 public:
  using ProductOp::ProductOp;

  OpTraits traits() const override {
    return {.name = "ConvTranspose",
            .required_inputs = 2,
            .max_inputs = 6,
            .shape_inputs = {kTransposedSizesInput}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const ConvTranspose& conv = attributes();
    TENON_RETURN_IF_ERROR(CheckConvolution(conv.arithmetic, conv.clamp, conv.groups, inputs));
    const Dims input = SpatialDims(inputs[kProductInput].shape);
    const Dims kernel = SpatialDims(inputs[kProductWeights].shape);
    const int rank = static_cast<int>(input.size());
    const Dims padding(conv.output_padding.begin(), conv.output_padding.end());
    TENON_RETURN_IF_ERROR(CheckWindow(conv.window, rank));
    if (!padding.empty() && padding.size() != rank) {
      return Invalid("there are ", padding.size(), " output paddings for ", rank, " spatial axes");
    }
    TENON_RETURN_IF_ERROR(CheckTransposedSizes(padding, 0, "the output padding"));
    TENON_RETURN_IF_ERROR(CheckTransposedSizes(kernel, 1, "the kernel's sizes"));
    TENON_RETURN_IF_ERROR(CheckTransposedSizes(input, 0, "the input's sizes"));
    Dims sizes(rank);
    if (const Fact* given = inputs.find(kTransposedSizesInput)) {
      TENON_RETURN_IF_ERROR(ExpectInteger(*given, "the output's sizes"));
      if (!MayEqual(Product(given->shape), rank)) {
        return Invalid("the output's sizes are ", given->ToString(), " for ", rank,
                       " spatial axes");
      }
      sizes = given->Elements().value_or(sizes);
    } else {
      for (int i = 0; i < rank; ++i) sizes[i] = DefaultTransposedSize(conv, i, input[i], kernel[i]);
    }
    TENON_RETURN_IF_ERROR(CheckTransposedSizes(sizes, 0, "the output's sizes"));
    outputs[0].shape = ConvolutionShape(inputs, std::move(sizes));
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const ConvTranspose& conv = attributes();
    EvaluateConvolution(
        conv.arithmetic, conv.clamp, conv.groups,
        ResolveTransposedWindow(conv, inputs[kProductInput].shape(),
                                inputs[kProductWeights].shape(), outputs[0].shape()),
        Direction::kTransposed, inputs, outputs[0]);
    return absl::OkStatus();
  }

  ProductWeights DescribeWeights(Facts inputs) const {
    ProductWeights weights = ConvolutionWeights(attributes().window, attributes().groups, inputs);
    weights.is_transposed_convolution = true;
    return weights;
  }

  ProductCalls DescribeCalls(Facts inputs, const TensorShape& output) const {
    return ConvolutionCalls(ResolveTransposedWindow(attributes(), inputs[kProductInput].sizes(),
                                                    inputs[kProductWeights].sizes(), output),
                            inputs);
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    return input == kProductInput && axis == 0 && TreatsRowsAlike(attributes().arithmetic, inputs);
  }

  int64_t MultiplyAdds(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const TensorShape x = inputs[kProductInput].sizes();
    return CountWork(NumElements(std::span(x).first(x.size() - 1)),
                     inputs[kProductWeights].num_elements());
  }
};

}  // namespace

OpPtr MakeOp(ConvTranspose attributes) {
  return std::make_shared<ConvTransposeOp>(std::move(attributes));
}

}  // namespace tenon
