#include "runtime/passes/products.h"

#include "runtime/ops/conv.h"
#include "runtime/ops/conv_transpose.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/product_rules.h"
#include "runtime/ops/unary.h"

namespace tenon {
namespace {

template <typename Visitor>
void VisitProduct(const Op& op, const Visitor& visit) {
  if (const auto* conv = op.As<Conv>()) visit(*conv);
  if (const auto* transposed = op.As<ConvTranspose>()) visit(*transposed);
  if (const auto* matmul = op.As<MatMul>()) visit(*matmul);
}

}  // namespace

ValueId ProductNode::Add(Rewriter& r, ValueId x, ValueId weights, ValueId bias) const {
  ValueIds inputs = Rewriter::With(*node, 2, bias);
  inputs[0] = x;
  inputs[1] = weights;
  if (!Is<IntegerProduct>() && inputs.size() > 4) inputs[4] = kNoValue;
  if (!Is<IntegerProduct>() && inputs.size() > 3) inputs[3] = kNoValue;
  if (addend != kNoValue) {
    inputs.resize(kProductAddend + 1, kNoValue);
    inputs[kProductAddend] = addend;
  }
  ValueId result = kNoValue;
  VisitProduct(*node->op, [&](auto attributes) {
    attributes.clamp = clamp;
    attributes.arithmetic = arithmetic;
    result = r.Add(std::move(attributes), inputs);
  });
  return result;
}

std::optional<ProductNode> OnlyFromProduct(const Rewriter& r, ValueId value) {
  const Node* const node = r.producer(value);
  if (node == nullptr || !r.HasOneReader(value)) return std::nullopt;
  std::optional<ProductNode> product;
  VisitProduct(*node->op, [&](const auto& attributes) {
    product = {node, 0, attributes.clamp, attributes.arithmetic, node->input(kProductAddend)};
  });
  if (const MatMul* matmul = node->op->As<MatMul>()) {
    const int rank = r.fact(node->inputs[1]).rank();
    if (rank < 2) return std::nullopt;
    product->channel_axis = rank - (matmul->transpose_b ? 2 : 1);
  }
  return product;
}

std::optional<Clamp> ClampOf(const Node& node) {
  const Unary* const unary = node.op->As<Unary>();
  if (unary == nullptr || unary->kind != UnaryKind::kClip || !(unary->alpha <= unary->beta)) {
    return std::nullopt;
  }
  return Clamp{static_cast<float>(unary->alpha), static_cast<float>(unary->beta)};
}

}  // namespace tenon
