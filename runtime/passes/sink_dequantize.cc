#include <algorithm>
#include <cmath>

#include "runtime/ops/arg_reduce.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/transpose.h"
#include "runtime/passes/codes.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

// The codes that stand exactly for `real` under `affine`, if there are any at no cost.
std::optional<ValueId> ExactCodes(Rewriter& r, ValueId real, const Affine& affine) {
  if (const auto codes = CodesOf(r, real); codes && codes->affine == affine) return codes->value;
  const std::optional<double> value = r.fact(real).Scalar();
  if (!value) return std::nullopt;
  const ValueId code = AddQuantize(r, real, affine);
  if (r.fact(Folded(r, AddDequantize(r, code, affine))).Scalar() != value) return std::nullopt;
  return code;
}

// Weights with a scale per channel may be transposed or reshaped before the product that reads
// them.
Replacement MovePerAxisWeights(Rewriter& r, const Node& node) {
  const auto dequantize = r.From<Dequantize>(node.inputs[0]);
  if (!dequantize || dequantize->layout.block_size != 0) return std::nullopt;
  const Fact& codes = r.fact(dequantize.input(0));
  const Fact& result = r.OutputFact();
  if (!codes.constant || !result.is_concrete()) return std::nullopt;
  const int old_axis = PositiveAxis(dequantize->layout.axis, codes.rank());
  std::optional<int64_t> axis;
  if (r.fact(dequantize.input(1)).Scalar()) {
    axis = 0;
  } else if (!r.fact(dequantize.input(1)).constant || old_axis < 0 || old_axis >= codes.rank()) {
    return std::nullopt;
  } else if (node.op->As<Transpose>() != nullptr) {
    if (const auto order = r.fact(node.input(1)).Integers()) {
      const auto found = std::ranges::find(*order, old_axis);
      if (found != order->end()) axis = found - order->begin();
    }
  } else {
    for (int i = 0; i < result.rank(); ++i) {
      if (result.shape[i] == codes.shape[old_axis] &&
          Product(result.shape, 0, i) == Product(codes.shape, 0, old_axis)) {
        axis = i;
      }
    }
  }
  if (!axis) return std::nullopt;
  const ValueId moved = r.Repeat(node, Rewriter::With(node, 0, dequantize.input(0)))[0];
  return Just(r.Add(Dequantize{{*axis}}, Rewriter::With(*dequantize.node, 0, moved)));
}

// Which element is the largest is the same question of the codes.
bool ComparesElements(const Op& op) {
  const Reduce* const reduce = op.As<Reduce>();
  return reduce != nullptr &&
         (reduce->kind == ReduceKind::kMax || reduce->kind == ReduceKind::kMin);
}

}  // namespace

Replacement SinkDequantize(Rewriter& r, const Node& original) {
  const Op& op = *original.op;
  const std::optional<Codes> first = CodesOf(r, original.inputs[0]);
  if (!first) {
    const bool rearranges = op.traits().kind == OpKind::kView || op.As<Transpose>() != nullptr;
    return rearranges ? MovePerAxisWeights(r, original) : std::nullopt;
  }
  if (op.As<Shape>() != nullptr || op.As<ArgReduce>() != nullptr) {
    return r.Repeat(original, {first->value});
  }
  Node node = WithExplicitZero(r, original);
  const std::vector<int> copied = ComparesElements(op) ? std::vector{0} : OnlyCopies(r, node);
  if (copied.empty()) return std::nullopt;
  for (const int i : copied) {
    const std::optional<ValueId> codes = ExactCodes(r, node.inputs[i], first->affine);
    if (!codes) return std::nullopt;
    node.inputs[i] = *codes;
  }
  ValueIds outputs = r.Repeat(node, node.inputs);
  for (ValueId& output : outputs) output = AddDequantize(r, output, first->affine);
  return outputs;
}

}  // namespace tenon
