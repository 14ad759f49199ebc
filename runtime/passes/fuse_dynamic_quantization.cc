// ONNX Runtime's quantiser spells a dynamically quantised product as
//   codes, scale, zero = DynamicQuantizeLinear(x)
//   Cast(MatMulInteger(codes, weights, zero, weight_zeros)) * (scale * weight_scales)
#include <algorithm>

#include "runtime/ops/binary.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/quantize.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/products.h"

namespace tenon {
namespace {

bool IsPlainMul(const Node* node) {
  const Binary* const binary = node == nullptr ? nullptr : node->op->As<Binary>();
  return binary != nullptr && binary->kind == BinaryKind::kMul && binary->clamp == Clamp{};
}

ValueId Unflipped(const Rewriter& r, ValueId value) {
  const auto flip = r.From<FlipSign>(value);
  return flip ? flip.input(0) : kNoValue;
}

Replacement FuseRescaledSums(Rewriter& r, ValueId sums, ValueId factor) {
  const auto cast = r.OnlyFrom<Cast>(sums);
  if (!cast || cast->to != DataType::kFloat32 || !IsPlainMul(r.producer(factor)))
    return std::nullopt;
  std::optional<ProductNode> product = OnlyFromProduct(r, cast.input(0));
  if (!product || !product->Is<IntegerProduct>()) return std::nullopt;
  const Node& node = *product->node;
  const auto quantize = r.From<DynamicQuantize>(Unflipped(r, node.inputs[0]));
  if (!quantize || quantize.node->outputs.size() != 3) return std::nullopt;
  const ValueIds& quantized = quantize.node->outputs;
  const ValueIds& factors = r.producer(factor)->inputs;
  if (Unflipped(r, node.inputs[0]) != quantized[0] || Unflipped(r, node.input(3)) != quantized[2] ||
      std::ranges::count(factors, quantized[1]) != 1) {
    return std::nullopt;
  }
  const Fact& weights = r.fact(node.inputs[1]);
  const Fact& scale = r.fact(factors[factors[0] == quantized[1] ? 1 : 0]);
  const auto scales = scale.Doubles();
  const auto zeros =
      node.input(4) == kNoValue ? std::vector<int64_t>{0} : r.fact(node.input(4)).Integers();
  if (!weights.constant || !scales || !zeros || scale.rank() > 1 ||
      r.fact(node.input(4)).rank() > 1 ||
      (scales->size() != 1 && weights.shape[product->channel_axis] != std::ssize(*scales))) {
    return std::nullopt;
  }
  product->arithmetic =
      DynamicProduct{DynamicProduct::Range::kWholeTensor,
                     {{scales->begin(), scales->end()}, {zeros->begin(), zeros->end()}}};
  r.SetNodeName(node.name);
  return Just(product->Add(r, quantize.input(0), node.inputs[1], kNoValue));
}

}  // namespace

Replacement FuseDynamicQuantization(Rewriter& r, const Node& node) {
  if (!IsPlainMul(&node)) return std::nullopt;
  if (Replacement fused = FuseRescaledSums(r, node.inputs[0], node.inputs[1])) return fused;
  return FuseRescaledSums(r, node.inputs[1], node.inputs[0]);
}

}  // namespace tenon
