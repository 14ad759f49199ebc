#include <cmath>

#include "runtime/ops/attention.h"
#include "runtime/ops/binary.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/select.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/unary.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

// A float32 product of two computed matrices, with nothing else to it.
bool IsBareProduct(const Rewriter& r, const Node& node) {
  const MatMul* const matmul = node.op->As<MatMul>();
  return matmul != nullptr && !matmul->transpose_a && matmul->clamp == Clamp{} &&
         std::holds_alternative<PlainProduct>(matmul->arithmetic) &&
         std::ranges::count(node.inputs, kNoValue) + 2 == std::ssize(node.inputs) &&
         r.fact(node.inputs[0]).type == DataType::kFloat32 && r.fact(node.inputs[0]).rank() > 1 &&
         r.fact(node.inputs[1]).rank() > 1 && !r.fact(node.inputs[1]).constant;
}

// x, where `value` is x with 0 in place of NaN.
ValueId WithoutNanGuard(const Rewriter& r, ValueId value) {
  const auto select = r.OnlyFrom<Select>(value);
  if (!select) return kNoValue;
  const auto test = r.OnlyFrom<Unary>(select.input(0));
  const ValueId x = select.input(2);
  const bool guards = test && test->kind == UnaryKind::kIsNan && test.input(0) == x &&
                      r.fact(select.input(1)).Scalar() == 0 && r.CountReaders(x) == 2 &&
                      r.fact(select.input(1)).rank() <= r.fact(x).rank();
  return guards ? x : kNoValue;
}

struct ScaledScores {
  Match<MatMul> product;
  double factor = 1;
};

std::optional<ScaledScores> AsScaledScores(const Rewriter& r, ValueId value) {
  double factor = 1;
  if (const auto scaling = r.OnlyFrom<Binary>(value); scaling && scaling->clamp == Clamp{}) {
    const bool multiplies = scaling->kind == BinaryKind::kMul;
    const int constant = multiplies && r.fact(scaling.input(0)).constant ? 0 : 1;
    const double number = r.fact(scaling.input(constant)).Scalar().value_or(0);
    value = scaling.input(1 - constant);
    factor = multiplies ? number : 1 / number;
    // The factor moves to the queries, which a large or a tiny one could take out of range.
    const bool is_moderate = factor > 1e-4 && factor < 1e2;
    if ((!multiplies && scaling->kind != BinaryKind::kDiv) || !is_moderate ||
        r.fact(scaling.input(constant)).rank() > r.fact(value).rank()) {
      return std::nullopt;
    }
  }
  const auto product = r.OnlyFrom<MatMul>(value);
  if (!product || !IsBareProduct(r, *product.node)) return std::nullopt;
  return ScaledScores{product, factor};
}

}  // namespace

Replacement FuseAttention(Rewriter& r, const Node& node) {
  if (!IsBareProduct(r, node) || node.op->As<MatMul>()->transpose_b) return std::nullopt;
  const ValueId unguarded = WithoutNanGuard(r, node.inputs[0]);
  const auto softmax =
      unguarded == kNoValue ? r.OnlyFrom<Softmax>(node.inputs[0]) : r.From<Softmax>(unguarded);
  if (!softmax || softmax->logarithm || softmax->beta != 1) return std::nullopt;
  const int rank = r.fact(softmax.input(0)).rank();
  if (PositiveAxis(softmax->axis, rank) != rank - 1) return std::nullopt;
  std::optional<ScaledScores> scores = AsScaledScores(r, softmax.input(0));
  ValueId mask = kNoValue;
  const auto sum = r.OnlyFrom<Binary>(softmax.input(0));
  for (int i = 0; i < 2 && !scores && sum && sum->kind == BinaryKind::kAdd; ++i) {
    mask = sum.input(1 - i);
    const Fact& bias = r.fact(mask);
    if (sum->clamp == Clamp{} && bias.rank() > 0 && bias.shape.back() != 1) {
      scores = AsScaledScores(r, sum.input(i));
    }
  }
  if (!scores) return std::nullopt;
  ValueId queries = scores->product.input(0);
  if (scores->factor != 1) {
    queries =
        r.Add(Binary{BinaryKind::kMul}, {queries, r.Scalar(DataType::kFloat32, scores->factor)});
  }
  return Just(r.Add(Attention{scores->product->transpose_b, unguarded != kNoValue},
                    {queries, scores->product.input(1), node.inputs[1], mask}));
}

}  // namespace tenon
