// Convolutions and matrix products.
#include <algorithm>

#include "runtime/import/tflite/operators.h"
#include "runtime/import/tflite/weights.h"
#include "runtime/import/tflite/windows.h"
#include "runtime/ops/conv.h"
#include "runtime/ops/conv_transpose.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/transpose.h"

namespace tenon::tflite {
namespace {

using InputRange = DynamicProduct::Range;

// Where an operator keeps its operands, and how they differ from what Tenon's products take.
struct ProductLayout {
  int x = 0;
  int bias = 2;
  int channel_axis = 0;     // Of the weights in the file.
  Permutation permutation;  // Brings the channels to the front. Empty if they need not move.
  InputRange range = InputRange::kAsymmetricRows;
};

struct ProductOperands {
  ValueId x = kNoValue;
  ValueId weights = kNoValue;
  ValueId bias = kNoValue;
  Arithmetic arithmetic;
};

ProductOperands ReadProduct(Lowering& n, const ProductLayout& layout) {
  const TensorSpec& x = n.input(layout.x);
  TensorSpec weights = n.input(1);
  ProductOperands operands = {n.Real(layout.x), n.Raw(1)};
  if (x.is_per_axis()) n.Fail(Unsupported("an input quantised per axis is not supported"));
  WeightScales scales;
  if (weights.is_quantized()) scales = ScalesOf(n, weights, layout.channel_axis);
  operands.bias = RealBias(n, layout.bias, x, scales.scales);
  if (!n.ok()) return operands;

  if (!layout.permutation.empty()) {
    operands.weights = n.Add(Transpose{}, {operands.weights, n.Integers(layout.permutation)});
    if (weights.is_per_axis()) {
      const Quantization& stored = *weights.info.quantization;
      weights.info.quantization =
          std::make_shared<Quantization>(Quantization{stored.scales, stored.offsets, 0});
    }
  }
  if (!weights.is_quantized()) {
    if (weights.info.type == DataType::kFloat16) {
      operands.weights = n.Converted(operands.weights, n.fact(operands.x).type);
    }
  } else if (x.info.type == DataType::kFloat32) {
    n.Fail(CheckSymmetricWeights(weights));
    operands.arithmetic = DynamicProduct{layout.range, std::move(scales)};
  } else {
    operands.weights = n.Dequantized(operands.weights, weights);
  }
  return operands;
}

// The channels of an image or of its weights.
int64_t ChannelsOf(Lowering& n, ValueId value, absl::string_view what) {
  if (n.RankOf(value) == 4 && n.fact(value).shape[3].is_number()) {
    return n.fact(value).shape[3].number();
  }
  n.Fail(ExpectRank(n.fact(value), 4, what));
  n.Fail(Unsupported("the channels of ", what, " cannot be dynamic"));
  return 0;
}

template <typename Options>
void WriteConv2D(Lowering& n, const Options& options, const ProductLayout& layout, int64_t groups) {
  Window window = WindowOf(n, options);
  window.dilations = {options.dilation_h(), options.dilation_w()};
  const auto [x, weights, bias, arithmetic] = ReadProduct(n, layout);
  n.Write(
      n.Add(Conv{window, groups, n.ClampOf(options.activation()), arithmetic}, {x, weights, bias}));
}

}  // namespace

void LowerConv2D(Lowering& n) {
  // With dynamic channels, the shape rule holds x to one group.
  const Fact& x = n.fact(n.Raw(0));
  const int64_t per_group = ChannelsOf(n, n.Raw(1), "the weights");
  const bool is_known = x.rank() == 4 && x.shape[3].is_number() && per_group > 0;
  const int64_t groups = is_known ? std::max<int64_t>(x.shape[3].number() / per_group, 1) : 1;

  // LiteRT's choice for dynamic-range weights.
  const auto& quantization = n.input(1).info.quantization;
  const bool has_one_scale =
      quantization && std::ranges::adjacent_find(quantization->scales, std::not_equal_to()) ==
                          quantization->scales.end();
  const InputRange range =
      has_one_scale && groups == 1 ? InputRange::kSymmetricRows : InputRange::kAsymmetricRows;
  WriteConv2D(n, n.options<schema::Conv2DOptions>(), {.range = range}, groups);
}

void LowerDepthwiseConv2D(Lowering& n) {
  WriteConv2D(n, n.options<schema::DepthwiseConv2DOptions>(),
              {.channel_axis = 3, .permutation = {3, 1, 2, 0}},
              ChannelsOf(n, n.Raw(0), "the input"));
}

void LowerConv3D(Lowering& n) {
  const auto& options = n.options<schema::Conv3DOptions>();
  Window window = WindowOf(n, options);
  window.strides.insert(window.strides.begin(), options.stride_d());
  window.dilations = {options.dilation_d(), options.dilation_h(), options.dilation_w()};
  const auto [x, weights, bias, arithmetic] =
      ReadProduct(n, {.channel_axis = 4, .permutation = {4, 0, 1, 2, 3}});
  n.Write(n.Add(Conv{window, 1, n.ClampOf(options.activation()), arithmetic}, {x, weights, bias}));
}

void LowerTransposeConv(Lowering& n) {
  const auto& options = n.options<schema::TransposeConvOptions>();
  const auto [x, weights, bias, arithmetic] = ReadProduct(n, {.x = 2, .bias = 3});
  const ValueId shape = n.List(0);
  const ValueId sizes = n.Joined({n.Entry(shape, 1), n.Entry(shape, 2)});
  n.Write(n.Add(ConvTranspose{.window = WindowOf(n, options),
                              .clamp = n.ClampOf(options.activation()),
                              .arithmetic = arithmetic},
                {x, weights, bias, kNoValue, kNoValue, sizes}));
}

void LowerFullyConnected(Lowering& n) {
  const auto& options = n.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0) {
    return n.Fail(Unsupported("a shuffled weights_format is not supported"));
  }
  if (Count(options.quant_spec()) > 0) return n.Fail(Unsupported("quant_spec is not supported"));
  auto [x, weights, bias, arithmetic] =
      ReadProduct(n, {.range = RangeOf(options.asymmetric_quantize_inputs())});
  if (n.RankOf(weights) != 2) return n.Fail(ExpectRank(n.fact(weights), 2, "the weights"));

  const bool is_matrix = n.fact(x).rank() == 2 && n.fact(x).shape[1] == n.fact(weights).shape[1];
  if (!is_matrix && !options.keep_num_dims()) {
    x = n.Add(Reshape{}, {x, n.Joined({n.Integers({-1}), n.SizeAlong(weights, 1)})});
  }
  n.Write(n.Add(
      MatMul{
          .transpose_b = true, .clamp = n.ClampOf(options.activation()), .arithmetic = arithmetic},
      {x, weights, bias}));
}

void LowerBatchMatMul(Lowering& n) {
  const auto& options = n.options<schema::BatchMatMulOptions>();
  const int rank = static_cast<int>(n.input(1).info.shape.size());
  const auto [a, b, no_bias, arithmetic] =
      ReadProduct(n, {.channel_axis = rank - (options.adj_y() ? 2 : 1),
                      .range = RangeOf(options.asymmetric_quantize_inputs())});
  n.Write(n.Add(MatMul{options.adj_x(), options.adj_y(), {}, arithmetic}, {a, b}));
}

}  // namespace tenon::tflite
