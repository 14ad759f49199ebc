// ONNX's quantised operators, and those that ONNX Runtime's quantiser writes. Each becomes a float
// operator between Dequantize and Quantize, which a pass joins again.
#include "runtime/import/onnx/lower/shared.h"
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/quantize.h"

namespace tenon::onnx {
namespace {

bool IsVectorOfOne(const Fact& fact) { return fact.rank() == 1 && fact.shape[0] == 1; }

// Files give a single value as a scalar or as a vector of one, and not always both alike.
ValueId SingleAsScalar(NodeContext& n, ValueId x) {
  return IsVectorOfOne(n.fact(x)) ? n.AsScalar(x) : x;
}

// The operands of Quantize or Dequantize, with the scale and the zero point in one shape.
ValueIds WithScale(NodeContext& n, ValueId x, ValueId scale, ValueId zero_point) {
  scale = SingleAsScalar(n, scale);
  if (zero_point == kNoValue) return {x, scale};
  zero_point = SingleAsScalar(n, zero_point);
  if (n.fact(scale).rank() == n.fact(zero_point).rank()) return {x, scale, zero_point};
  return {x, n.Add(Expand{}, {scale, n.Sizes(zero_point)}),
          n.Add(Expand{}, {zero_point, n.Sizes(scale)})};
}

ScaleLayout ReadScaleLayout(NodeContext& n) {
  const ScaleLayout layout = {n.Int("axis", 1), n.Int("block_size", 0)};
  // One block for a whole vector is a single scale.
  return IsVectorOfOne(n.fact(n.Input(1))) ? ScaleLayout{layout.axis} : layout;
}

ValueIds LowerQuantizeLinear(NodeContext& n) {
  n.Accept({"saturate"});  // For 8-bit floats.
  const ValueId zero_point = n.OptionalInput(2);
  const DataType to = n.Type("output_dtype", n.HasInput(2) ? n.type(zero_point) : DataType::kUint8);
  const ValueId scale = n.Input(1);
  const DataType precision =
      n.Type("precision", IsFloat(n.type(scale)) ? n.type(scale) : DataType::kFloat32);
  return {n.Add(
      Quantize{to, ReadScaleLayout(n)},
      WithScale(n, n.Converted(n.Input(0), precision), n.Converted(scale, precision), zero_point))};
}

ValueIds LowerDequantizeLinear(NodeContext& n) {
  const ValueId scale = n.Input(1);
  const DataType to = n.Type("output_dtype", n.type(scale));
  const ValueIds operands =
      WithScale(n, n.Input(0), to == n.type(scale) ? scale : n.Widened(scale), n.OptionalInput(2));
  return {n.Converted(n.Add(Dequantize{ReadScaleLayout(n)}, operands), to)};
}

ValueIds LowerDynamicQuantizeLinear(NodeContext& n) {
  return n.builder().Add(DynamicQuantize{}, {n.Input(0)}, 3);
}

// The real values of `codes`, whose scale and zero point are the inputs from `scale` on.
ValueId RealValues(NodeContext& n, ValueId codes, int scale, int64_t axis = 0) {
  return n.Add(Dequantize{{axis}},
               WithScale(n, codes, n.Widened(n.Input(scale)), n.OptionalInput(scale + 1)));
}

// The same for an input that is followed by its scale and zero point.
ValueId RealOperand(NodeContext& n, int index, int64_t axis = 0) {
  return RealValues(n, n.Input(index), index + 1, axis);
}

// The node's result. Without a zero point it has the type of the first input.
ValueIds ResultCodes(NodeContext& n, ValueId real, int scale, int64_t axis = 0) {
  const ValueId zero_point = n.OptionalInput(scale + 1);
  const DataType to = n.type(zero_point != kNoValue ? zero_point : n.Input(0));
  return {n.Add(Quantize{to, {axis}}, WithScale(n, real, n.Widened(n.Input(scale)), zero_point))};
}

// An int32 bias is in the units of the product of inputs 0 and 3.
ValueId RealBias(NodeContext& n, int index) {
  if (!n.HasInput(index)) return kNoValue;
  const ValueId scale = n.Times(SingleAsScalar(n, n.Input(1)), SingleAsScalar(n, n.Input(4)));
  return n.Add(Dequantize{{-1}}, {n.Input(index), scale});
}

ValueIds LowerQLinearConv(NodeContext& n) {
  Conv conv;
  const int rank = ReadConv(n, n.Input(0), n.Input(3), conv);
  const ValueId x = RealValues(n, n.ChannelsLast(n.Input(0), rank), 1);
  const ValueId weights = RealValues(n, n.ChannelsLast(n.Input(3), rank), 4);
  const ValueId y = n.Add(conv, {x, weights, RealBias(n, 8)});
  return {n.ChannelsFirst(ResultCodes(n, y, 6, -1)[0], rank)};
}

ValueIds LowerQLinearMatMul(NodeContext& n) {
  const ValueId a = RealOperand(n, 0, n.fact(n.Input(0)).rank() == 1 ? 0 : -2);
  const ValueId y = n.Add(MatMul{}, {a, RealOperand(n, 3, -1)});
  return ResultCodes(n, y, 6);
}

ValueIds LowerQGemm(NodeContext& n) {
  const MatMul product = {n.Flag("transA"), n.Flag("transB")};
  const ValueId a = RealOperand(n, 0);
  const ValueId b = RealOperand(n, 3, product.transpose_b ? 0 : 1);
  const ValueId y = n.Scaled(MatMulPlus(n, product, a, b, RealBias(n, 6)), n.Float("alpha", 1));
  return n.HasInput(7) ? ResultCodes(n, y, 7) : ValueIds{y};
}

// The operands of an IntegerProduct, from x and weights whose zero points are inputs 2 and 3.
ValueIds SignedOperands(NodeContext& n, ValueId x, ValueId weights) {
  ValueIds operands = {x, weights, kNoValue, kNoValue, kNoValue};
  for (int i = 0; i < 2; ++i) {
    ValueId& zero_point = operands[3 + i];
    zero_point = SingleAsScalar(n, n.OptionalInput(2 + i));
    n.Check(zero_point == kNoValue || n.type(zero_point) == n.type(operands[i]),
            "a zero point must have the type of its operand");
    if (n.type(operands[i]) != DataType::kUint8) continue;
    if (zero_point == kNoValue) zero_point = n.Like(operands[i], 0);
    operands[i] = n.Add(FlipSign{}, {operands[i]});
    zero_point = n.Add(FlipSign{}, {zero_point});
  }
  return operands;
}

ValueIds LowerConvInteger(NodeContext& n) {
  Conv conv = {.arithmetic = IntegerProduct{}};
  const int rank = ReadConv(n, n.Input(0), n.Input(1), conv);
  const ValueId x = n.ChannelsLast(n.Input(0), rank);
  const ValueId weights = n.ChannelsLast(n.Input(1), rank);
  return {n.ChannelsFirst(n.Add(conv, SignedOperands(n, x, weights)), rank)};
}

ValueIds LowerMatMulInteger(NodeContext& n) {
  return {n.Add(MatMul{.arithmetic = IntegerProduct{}}, SignedOperands(n, n.Input(0), n.Input(1)))};
}

template <BinaryKind kKind>
ValueIds QLinearOperation(NodeContext& n) {
  const ValueId a = RealOperand(n, 0);
  return ResultCodes(n, n.Apply(kKind, a, RealOperand(n, 3)), 6);
}

ValueIds LowerQLinearWhere(NodeContext& n) {
  const ValueId a = RealOperand(n, 1);
  return ResultCodes(n, n.Where(n.Input(0), a, RealOperand(n, 4)), 7);
}

ValueIds LowerQLinearConcat(NodeContext& n) {
  ValueIds parts;
  const auto count = static_cast<int>(n.InputsFrom(0).size());
  for (int i = 2; i < count; i += 3) parts.push_back(RealOperand(n, i));
  return ResultCodes(n, n.Add(Concat{n.Required<int64_t>("axis")}, parts), 0);
}

ValueIds LowerQLinearAveragePool(NodeContext& n) {
  return ResultCodes(n, AveragePoolOf(n, RealOperand(n, 0), n.Flag("channels_last")), 3);
}

ValueIds LowerQLinearGlobalAveragePool(NodeContext& n) {
  const ValueId x = RealOperand(n, 0);
  const ValueId axes =
      n.Flag("channels_last") ? n.Sliced(n.AxesFrom(x, 1), 0, 0, -1) : n.AxesFrom(x, 2);
  return ResultCodes(n, n.Reduced(ReduceKind::kMean, x, axes), 3);
}

ValueIds LowerQLinearSigmoid(NodeContext& n) {
  return ResultCodes(n, n.Apply(UnaryKind::kSigmoid, RealOperand(n, 0)), 3);
}

ValueIds LowerQLinearLeakyRelu(NodeContext& n) {
  const Unary leaky = {UnaryKind::kLeakyRelu, n.Float("alpha", 0.01F)};
  return ResultCodes(n, n.Add(leaky, {RealOperand(n, 0)}), 3);
}

ValueIds LowerQLinearSoftmax(NodeContext& n) {
  const auto opset = n.Required<int64_t>("opset");
  return ResultCodes(n, SoftmaxOf(n, RealOperand(n, 0), n.Int("axis", -1), opset), 3);
}

}  // namespace

OperatorTable QuantizedOperators() {
  return {
      {"ConvInteger", LowerConvInteger},
      {"DequantizeLinear", LowerDequantizeLinear},
      {"DynamicQuantizeLinear", LowerDynamicQuantizeLinear},
      {"MatMulInteger", LowerMatMulInteger},
      {"QLinearConv", LowerQLinearConv},
      {"QLinearMatMul", LowerQLinearMatMul},
      {"QuantizeLinear", LowerQuantizeLinear},
      {"com.microsoft.DequantizeLinear", LowerDequantizeLinear},
      {"com.microsoft.QGemm", LowerQGemm},
      {"com.microsoft.QLinearAdd", QLinearOperation<BinaryKind::kAdd>},
      {"com.microsoft.QLinearAveragePool", LowerQLinearAveragePool},
      {"com.microsoft.QLinearConcat", LowerQLinearConcat},
      {"com.microsoft.QLinearGlobalAveragePool", LowerQLinearGlobalAveragePool},
      {"com.microsoft.QLinearLeakyRelu", LowerQLinearLeakyRelu},
      {"com.microsoft.QLinearMul", QLinearOperation<BinaryKind::kMul>},
      {"com.microsoft.QLinearSigmoid", LowerQLinearSigmoid},
      {"com.microsoft.QLinearSoftmax", LowerQLinearSoftmax},
      {"com.microsoft.QLinearWhere", LowerQLinearWhere},
      {"com.microsoft.QuantizeLinear", LowerQuantizeLinear},
  };
}

}  // namespace tenon::onnx
