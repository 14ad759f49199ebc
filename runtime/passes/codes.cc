#include "runtime/passes/codes.h"

#include <algorithm>
#include <cmath>

#include "runtime/graph/infer.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/rules.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

bool IsUsableScale(double scale) { return scale > 0 && std::isnormal(static_cast<float>(scale)); }

ValueIds AffineOperands(Rewriter& r, ValueId x, const Affine& affine) {
  return {x, r.Scalar(DataType::kFloat32, affine.scale), r.Scalar(affine.type, affine.zero_point)};
}

}  // namespace

std::optional<Affine> AffineOf(const Rewriter& r, const Node& node, DataType type) {
  const Fact& scale = r.fact(node.input(1));
  const auto zero_point = node.input(2) == kNoValue ? 0.0 : r.fact(node.input(2)).Scalar();
  if ((type != DataType::kInt8 && type != DataType::kInt16) || scale.type != DataType::kFloat32 ||
      !IsUsableScale(scale.Scalar().value_or(0)) || !zero_point) {
    return std::nullopt;
  }
  return Affine{type, static_cast<float>(*scale.Scalar()), static_cast<int32_t>(*zero_point)};
}

std::optional<Codes> CodesOf(const Rewriter& r, ValueId real) {
  const auto dequantize = r.From<Dequantize>(real);
  if (!dequantize) return std::nullopt;
  const auto affine = AffineOf(r, *dequantize.node, r.fact(dequantize.input(0)).type);
  if (!affine) return std::nullopt;
  return Codes{dequantize.input(0), *affine};
}

std::optional<WeightCodes> WeightCodesOf(const Rewriter& r, ValueId real, int channel_axis) {
  const auto dequantize = r.From<Dequantize>(real);
  if (!dequantize || dequantize->layout.block_size != 0) return std::nullopt;
  const Fact& codes = r.fact(dequantize.input(0));
  const auto scales = r.fact(dequantize.input(1)).Doubles();
  const auto zero_points = dequantize.input(2) == kNoValue ? std::vector<int64_t>{0}
                                                           : r.fact(dequantize.input(2)).Integers();
  if (!codes.constant || codes.type != DataType::kInt8 || !scales || !zero_points ||
      scales->empty() || !std::ranges::all_of(*scales, IsUsableScale) ||
      (scales->size() > 1 && PositiveAxis(dequantize->layout.axis, codes.rank()) != channel_axis)) {
    return std::nullopt;
  }
  return WeightCodes{
      dequantize.input(0),
      {{scales->begin(), scales->end()}, {zero_points->begin(), zero_points->end()}}};
}

ValueId AddQuantize(Rewriter& r, ValueId real, const Affine& affine) {
  return r.Add(Quantize{affine.type}, AffineOperands(r, real, affine));
}

ValueId AddDequantize(Rewriter& r, ValueId codes, const Affine& affine) {
  return r.Add(Dequantize{}, AffineOperands(r, codes, affine));
}

ValueId Folded(Rewriter& r, ValueId value) {
  const auto dequantize = r.From<Dequantize>(value);
  if (!dequantize || !r.fact(dequantize.input(0)).constant) return value;
  return r.Add(Dequantize{dequantize->layout, true}, dequantize.node->inputs);
}

Replacement FoldDequantize(Rewriter& r, const Node& node) {
  const Dequantize* const dequantize = node.op->As<Dequantize>();
  if (dequantize == nullptr) return std::nullopt;
  return Just(r.Add(Dequantize{dequantize->layout, true}, node.inputs));
}

std::vector<int> OnlyCopies(const Rewriter& r, const Node& node) {
  const std::vector<const Fact*> inputs = r.FactsOf(node.inputs);
  for (int i = 0; i < node.outputs.size(); ++i) {
    if (node.op->OutputType(i, inputs) != inputs[0]->type) return {};
  }
  return CopiedInputs(*node.op, inputs);
}

Node WithExplicitZero(Rewriter& r, Node node) {
  if (node.op->As<Pad>() != nullptr && node.input(2) == kNoValue) {
    node.inputs = Rewriter::With(node, 2, r.Scalar(r.fact(node.inputs[0]).type, 0));
  }
  return node;
}

}  // namespace tenon
