#include <algorithm>
#include <cmath>

#include "runtime/ops/binary.h"
#include "runtime/ops/conv.h"
#include "runtime/ops/conv_transpose.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/reshape.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/products.h"

namespace tenon {
namespace {

std::optional<ProductNode> UnclampedFloatProduct(const Rewriter& r, ValueId value) {
  std::optional<ProductNode> product = OnlyFromProduct(r, value);
  if (!product || product->clamp != Clamp{} || r.fact(value).type != DataType::kFloat32) {
    return std::nullopt;
  }
  return product;
}

Replacement FuseClamp(Rewriter& r, ValueId x, const Clamp& clamp) {
  if (std::optional<ProductNode> product = UnclampedFloatProduct(r, x)) {
    const Node& node = *product->node;
    product->clamp = clamp;
    r.SetNodeName(node.name);
    return Just(product->Add(r, node.inputs[0], node.inputs[1], node.input(2)));
  }
  const auto binary = r.OnlyFrom<Binary>(x);
  if (!binary || binary->kind > BinaryKind::kMul || binary->clamp != Clamp{} ||
      r.fact(x).type != DataType::kFloat32) {
    return std::nullopt;
  }
  r.SetNodeName(binary.node->name);
  return Just(r.Add(Binary{binary->kind, clamp}, binary.node->inputs));
}

// `constant` as a vector with one value for each channel of `result`, if it is no more than that.
std::optional<ValueId> PerChannel(Rewriter& r, ValueId constant, const Fact& result) {
  const Fact& values = r.fact(constant);
  if (!values.constant || result.rank() == 0 || values.rank() > result.rank() ||
      !result.shape.back().is_number()) {
    return std::nullopt;
  }
  const int64_t channels = result.shape.back().number();
  const int64_t count = values.num_elements();
  if (count != 1 && (count != channels || values.shape.back() != channels)) return std::nullopt;
  return r.Add(Expand{},
               {r.Add(Reshape{}, {constant, r.Integers({count})}), r.Integers({channels})});
}

// product + c, product - c, product * c and product / c: what batch normalisation becomes.
Replacement FuseChannelArithmetic(Rewriter& r, const Binary& binary, ValueId x, ValueId constant) {
  std::optional<ProductNode> product = UnclampedFloatProduct(r, x);
  if (!product) return std::nullopt;
  const Node& node = *product->node;
  ValueId weights = node.inputs[1];
  ValueId bias = node.input(2);
  const std::optional<ValueId> values = PerChannel(r, constant, r.fact(x));
  if (!values || (bias != kNoValue && !r.fact(bias).constant)) return std::nullopt;
  if (binary.kind == BinaryKind::kMul || binary.kind == BinaryKind::kDiv) {
    // Shared weights would be stored twice; and an infinite factor does not distribute over a sum.
    if (!product->Is<PlainProduct>() || product->addend != kNoValue || !r.fact(weights).constant ||
        !r.HasOneReader(weights) ||
        !std::ranges::all_of(*r.fact(*values).Doubles(), [&](double value) {
          return std::isnormal(value) || (value == 0 && binary.kind == BinaryKind::kMul);
        })) {
      return std::nullopt;
    }
    std::vector<int64_t> shape(r.fact(weights).rank(), 1);
    shape[product->channel_axis] = r.fact(*values).num_elements();
    weights = r.Add(Binary{binary.kind}, {weights, r.Add(Reshape{}, {*values, r.Integers(shape)})});
    if (bias != kNoValue) bias = r.Add(Binary{binary.kind}, {bias, *values});
  } else {
    bias = r.Add(Binary{binary.kind},
                 {bias == kNoValue ? r.Scalar(DataType::kFloat32, 0) : bias, *values});
  }
  product->clamp = binary.clamp;
  r.SetNodeName(node.name);
  return Just(product->Add(r, node.inputs[0], weights, bias));
}

// product + other, as in a residual block.
Replacement FuseAddend(Rewriter& r, const Binary& add, ValueId x, ValueId other) {
  std::optional<ProductNode> product = UnclampedFloatProduct(r, x);
  const Fact& sum = r.fact(x);
  if (!product || product->addend != kNoValue ||
      product->node->op->As<ConvTranspose>() != nullptr || !sum.has_rank ||
      !r.fact(other).has_rank || sum.shape != r.fact(other).shape ||
      !std::ranges::all_of(sum.shape, &Dim::is_known)) {
    return std::nullopt;
  }
  const Node& node = *product->node;
  product->addend = other;
  product->clamp = add.clamp;
  r.SetNodeName(node.name);
  return Just(product->Add(r, node.inputs[0], node.inputs[1], node.input(2)));
}

// Looks through a view that keeps the channels last, as between a 1-D convolution and its bias.
Replacement FuseThroughView(Rewriter& r, const Binary& binary, ValueId x, ValueId constant) {
  const Node* const view = r.producer(x);
  if (view == nullptr || view->op->traits().kind != OpKind::kView || !r.HasOneReader(x)) {
    return FuseChannelArithmetic(r, binary, x, constant);
  }
  const Fact& before = r.fact(view->inputs[0]);
  const std::optional<ValueId> values = PerChannel(r, constant, r.fact(x));
  if (!values || before.rank() == 0 || before.shape.back() != r.fact(x).shape.back())
    return std::nullopt;
  const Replacement fused = FuseChannelArithmetic(r, binary, view->inputs[0], *values);
  if (!fused) return std::nullopt;
  return r.Repeat(*view, Rewriter::With(*view, 0, fused->front()));
}

Replacement FusePadding(Rewriter& r, const Node& node, Conv conv) {
  const auto pad = r.From<Pad>(node.inputs[0]);
  if (!pad || pad->mode != PadMode::kConstant || pad.input(3) != kNoValue ||
      conv.window.auto_pad != AutoPad::kExplicit ||
      std::holds_alternative<IntegerProduct>(conv.arithmetic)) {
    return std::nullopt;
  }
  const auto* const quantized = std::get_if<QuantizedProduct>(&conv.arithmetic);
  const auto value = pad.input(2) == kNoValue ? 0.0 : r.fact(pad.input(2)).Scalar();
  const auto pads = r.fact(pad.input(1)).Integers();
  const int rank = r.fact(pad.input(0)).rank();
  if (!pads || rank < 3 || value != (quantized == nullptr ? 0 : quantized->input.zero_point) ||
      std::ranges::any_of(*pads, [](int64_t count) { return count < 0 || count > 1 << 16; })) {
    return std::nullopt;
  }
  const auto absorb = [&](std::span<const int64_t> counts, std::vector<int64_t>& into) {
    into.resize(rank - 2);
    for (int i = 0; i < rank - 2; ++i) into[i] += counts[i + 1];
    return counts.front() == 0 && counts.back() == 0;
  };
  if (!absorb(std::span(*pads).first(rank), conv.window.pads_before) ||
      !absorb(std::span(*pads).last(rank), conv.window.pads_after)) {
    return std::nullopt;
  }
  return Just(r.Add(std::move(conv), Rewriter::With(node, 0, pad.input(0))));
}

}  // namespace

Replacement FuseIntoProducts(Rewriter& r, const Node& node) {
  if (const std::optional<Clamp> clamp = ClampOf(node)) return FuseClamp(r, node.inputs[0], *clamp);
  if (const Conv* conv = node.op->As<Conv>()) return FusePadding(r, node, *conv);
  const Binary* const binary = node.op->As<Binary>();
  if (binary == nullptr || binary->kind > BinaryKind::kDiv) return std::nullopt;
  if (Replacement fused = FuseThroughView(r, *binary, node.inputs[0], node.inputs[1])) {
    return fused;
  }
  if (binary->kind != BinaryKind::kAdd && binary->kind != BinaryKind::kMul) return std::nullopt;
  Replacement fused = FuseThroughView(r, *binary, node.inputs[1], node.inputs[0]);
  if (fused || binary->kind != BinaryKind::kAdd) return fused;
  // The later operand's product then stays where it is in the order.
  const auto [earlier, later] = std::minmax(node.inputs[0], node.inputs[1]);
  fused = FuseAddend(r, *binary, later, earlier);
  return fused ? fused : FuseAddend(r, *binary, earlier, later);
}

}  // namespace tenon
