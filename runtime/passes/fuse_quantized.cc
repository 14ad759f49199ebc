#include <algorithm>

#include "runtime/ops/binary.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/lookup.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/transpose.h"
#include "runtime/ops/unary.h"
#include "runtime/passes/codes.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/products.h"
#include "runtime/passes/tables.h"

namespace tenon {
namespace {

Clamp Tightest(const Clamp& first, const Clamp& second) {
  return {std::clamp(first.low, second.low, second.high),
          std::clamp(first.high, second.low, second.high)};
}

// Finds the cheapest way to the codes of a real value under one quantisation.
class CodeFinder {
 public:
  CodeFinder(Rewriter& r, const Affine& output) : r_(r), output_(output) {}

  ValueId Find(ValueId real, int depth = 0) {
    constexpr int kMaxDepth = 8;
    const Node* node = r_.producer(real);
    if (const auto codes = CodesOf(r_, real); codes && codes->affine == output_)
      return codes->value;
    if (node != nullptr && r_.HasOneReader(real) && depth < kMaxDepth) {
      if (const auto fused = AsIntegerOperator(real)) return *fused;
      if (const auto moved = BeforeCopy(*node, depth)) return *moved;
    }
    const ValueId codes = AddQuantize(r_, Folded(r_, real), output_);
    node = r_.producer(codes);
    return node == nullptr ? codes : AsTable(r_, *node).value_or(codes);
  }

 private:
  std::optional<ValueId> AsIntegerOperator(ValueId real) {
    Clamp clamp;
    while (const auto bounds = ClampOf(*r_.producer(real))) {
      real = r_.producer(real)->inputs[0];
      if (r_.producer(real) == nullptr || !r_.HasOneReader(real)) return std::nullopt;
      clamp = Tightest(*bounds, clamp);
    }
    const Node& node = *r_.producer(real);
    const std::optional<Codes> x = CodesOf(r_, node.inputs[0]);
    if (!x || x->affine.type != output_.type) return std::nullopt;
    r_.SetNodeName(node.name);
    if (auto product = OnlyFromProduct(r_, real)) return AsProduct(*std::move(product), *x, clamp);
    if (const Binary* binary = node.op->As<Binary>()) return AsBinary(node, *binary, *x, clamp);
    const std::optional<ValueId> codes = AsAverage(node, *x);
    return codes ? std::optional(Clamped(*codes, clamp)) : std::nullopt;
  }

  std::optional<ValueId> AsProduct(ProductNode product, const Codes& x, const Clamp& clamp) {
    if (!product.Is<PlainProduct>()) return std::nullopt;
    const Node& node = *product.node;
    std::optional<WeightCodes> weights = WeightCodesOf(r_, node.inputs[1], product.channel_axis);
    if (const auto codes = CodesOf(r_, node.inputs[1]);
        !weights && codes && codes->affine.type == DataType::kInt8) {
      weights = {codes->value, {{codes->affine.scale}, {codes->affine.zero_point}}};
    }
    if (!weights) return std::nullopt;
    product.clamp = Tightest(product.clamp, clamp);
    product.arithmetic = QuantizedProduct{x.affine, std::move(weights->scales), output_};
    return product.Add(r_, x.value, weights->value, Folded(r_, node.input(2)));
  }

  std::optional<ValueId> AsBinary(const Node& node, const Binary& binary, const Codes& a,
                                  const Clamp& clamp) {
    const std::optional<Codes> b = CodesOf(r_, node.inputs[1]);
    if (!b || b->affine.type != output_.type || binary.kind > BinaryKind::kMul) return std::nullopt;
    return r_.Add(
        Binary{binary.kind, Tightest(binary.clamp, clamp), {{a.affine, b->affine, output_}}},
        {a.value, b->value});
  }

  std::optional<ValueId> AsAverage(const Node& node, const Codes& x) {
    const auto requantized = [&](auto attributes) {
      attributes.quantization = Requantization{x.affine, output_};
      return r_.Add(std::move(attributes), Rewriter::With(node, 0, x.value));
    };
    const Op& op = *node.op;
    if (const auto* pool = op.As<Pool>(); pool != nullptr && pool->kind == PoolKind::kAverage) {
      return requantized(*pool);
    }
    if (const auto* reduce = op.As<Reduce>();
        reduce != nullptr && reduce->kind <= ReduceKind::kMean) {
      return requantized(*reduce);
    }
    if (const auto* resize = op.As<Resize>();
        resize != nullptr && resize->mode == ResizeMode::kLinear && !resize->antialias &&
        resize->coordinates != ResizeCoordinates::kTfCropAndResize) {
      return requantized(*resize);
    }
    return std::nullopt;
  }

  ValueId Clamped(ValueId codes, const Clamp& clamp) {
    if (clamp == Clamp{}) return codes;
    const ValueId real = AddDequantize(r_, codes, output_);
    return Find(r_.Add(Unary{UnaryKind::kClip, clamp.low, clamp.high}, {real}));
  }

  // Quantising before a copy that drops nothing costs no more, and may meet an operator to join.
  std::optional<ValueId> BeforeCopy(const Node& original, int depth) {
    const Op& op = *original.op;
    if (op.traits().kind != OpKind::kView && !op.As<Transpose>() && !op.As<Concat>() &&
        !op.As<Pad>() && !op.As<Pool>()) {
      return std::nullopt;
    }
    Node node = WithExplicitZero(r_, original);
    const std::vector<int> copied = OnlyCopies(r_, node);
    if (copied.empty()) return std::nullopt;
    for (const int i : copied) node.inputs[i] = Find(node.inputs[i], depth + 1);
    r_.SetNodeName(node.name);
    return r_.Repeat(node, node.inputs)[0];
  }

  Rewriter& r_;
  const Affine output_;
};

}  // namespace

Replacement FuseQuantized(Rewriter& r, const Node& node) {
  const ValueId x = node.inputs[0];
  if (const Quantize* quantize = node.op->As<Quantize>()) {
    const std::optional<Affine> affine = AffineOf(r, node, quantize->to);
    if (affine && r.fact(x).type == DataType::kFloat32) return Just(CodeFinder(r, *affine).Find(x));
  }
  if (node.op->As<FlipSign>() != nullptr && (r.OnlyFrom<Lookup>(x) || r.OnlyFrom<FlipSign>(x))) {
    if (const auto table = AsTable(r, node)) return Just(*table);
  }
  return std::nullopt;
}

}  // namespace tenon
