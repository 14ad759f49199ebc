#include <cmath>
#include <numbers>

#include "runtime/ops/binary.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/unary.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

// Each question is whether a value has some form, and its answer is the form's free operand.
// kNoValue, which has no form, means no: so questions chain.
class Formulas {
 public:
  explicit Formulas(Rewriter& r) : r_(r) {}

  // `product` is a multiplication or a division.
  Replacement Fuse(const Node& product, BinaryKind kind) {
    ValueId a = product.inputs[0];
    ValueId b = product.inputs[1];
    if (kind == BinaryKind::kDiv) return Normalization(a, Of(UnaryKind::kSqrt, b));
    for (int order = 0; order < 2; ++order, std::swap(a, b)) {
      if (Replacement fused = Normalization(a, Of(UnaryKind::kRsqrt, b))) return fused;
      if (Replacement fused = Affine(a, b, 1)) return fused;
      if (Of(UnaryKind::kSigmoid, b) == a) return Just(r_.Add(Unary{UnaryKind::kSwish, 1}, {a}));
      for (const UnaryKind form : {UnaryKind::kGelu, UnaryKind::kGeluTanh}) {
        if (const auto gelu = Gelu(form, a, b)) return Just(*gelu);
      }
    }
    return std::nullopt;
  }

  // Makes a constant the scale (`operand` 1) or the bias (2) of a Normalize that lacks it.
  Replacement Affine(ValueId value, ValueId constant, int operand) {
    const auto normalize = r_.OnlyFrom<Normalize>(value);
    const Fact& values = r_.fact(constant);
    if (!normalize || normalize.input(operand) != kNoValue || normalize.input(2) != kNoValue ||
        !values.constant || !r_.fact(value).has_rank) {
      return std::nullopt;
    }
    const auto shape = Broadcast(r_.fact(value).shape, values.shape);
    if (!shape.ok() || *shape != r_.fact(value).shape) return std::nullopt;
    return r_.Repeat(*normalize.node, Rewriter::With(*normalize.node, operand, constant));
  }

  // exp(s) / sum(exp(s)), or s - log(sum(exp(s))), where s is x - max(x) along the same axis.
  Replacement SoftmaxOf(ValueId a, ValueId b, bool logarithm) {
    const ValueId shifted = logarithm ? a : Of(UnaryKind::kExp, a);
    const auto [x, largest] = Operands(BinaryKind::kSub, shifted);
    const auto [searched, axis] = Along(ReduceKind::kMax, largest);
    const auto [summed, sum_axis] = Along(ReduceKind::kSum, logarithm ? Of(UnaryKind::kLog, b) : b);
    if (x == kNoValue || searched != x || Of(UnaryKind::kExp, summed) != shifted ||
        axis != sum_axis) {
      return std::nullopt;
    }
    return Just(r_.Add(Softmax{.axis = axis, .logarithm = logarithm}, {x}));
  }

 private:
  ValueId Of(UnaryKind kind, ValueId value) const {
    const auto unary = r_.From<Unary>(value);
    return unary && unary->kind == kind ? unary.input(0) : kNoValue;
  }

  std::pair<ValueId, ValueId> Operands(BinaryKind kind, ValueId value) const {
    const auto binary = r_.From<Binary>(value);
    if (!binary || binary->kind != kind || binary->clamp != Clamp{}) return {kNoValue, kNoValue};
    return {binary.input(0), binary.input(1)};
  }

  // As closely as float32 holds it.
  static bool IsClose(double value, double number) {
    return std::abs(value - number) <= 2e-7 * number;
  }

  // Whether `constant` is `number`, and cannot raise the rank of `other`.
  bool IsNumber(ValueId constant, double number, ValueId other) const {
    const Fact& fact = r_.fact(constant);
    return IsClose(fact.Scalar().value_or(NAN), number) && fact.rank() <= r_.fact(other).rank();
  }

  // x, where `value` is x + number, x * number and so on.
  ValueId With(BinaryKind kind, double number, ValueId value) const {
    const auto [a, b] = Operands(kind, value);
    if (IsNumber(b, number, a)) return a;
    const bool commutes = kind == BinaryKind::kAdd || kind == BinaryKind::kMul;
    return commutes && IsNumber(a, number, b) ? b : kNoValue;
  }

  ValueId Scaled(double factor, ValueId value) const {
    const ValueId x = With(BinaryKind::kMul, factor, value);
    return x != kNoValue ? x : With(BinaryKind::kDiv, 1 / factor, value);
  }

  ValueId Squared(ValueId value) const {
    const auto [a, b] = Operands(BinaryKind::kMul, value);
    return a != kNoValue && a == b ? a : With(BinaryKind::kPow, 2, value);
  }

  // x and an axis, where `value` reduces x along that one axis and keeps it.
  std::pair<ValueId, int> Along(ReduceKind kind, ValueId value) const {
    const auto reduce = r_.From<Reduce>(value);
    if (!reduce || reduce->kind != kind || !reduce->keep_dims) return {kNoValue, 0};
    const int rank = r_.fact(reduce.input(0)).rank();
    const auto axes = r_.fact(reduce.input(1)).Integers();
    if (rank == 0 || !axes || axes->size() != 1) return {kNoValue, 0};
    return {reduce.input(0), PositiveAxis(axes->front(), rank)};
  }

  ValueId MeanOverLastAxis(ValueId value) const {
    const auto [x, axis] = Along(ReduceKind::kMean, value);
    return axis == r_.fact(x).rank() - 1 ? x : kNoValue;
  }

  // x, where `value` is 1 + erf(x / sqrt(2)).
  ValueId ErfGate(ValueId value) const {
    return Scaled(1 / std::numbers::sqrt2, Of(UnaryKind::kErf, With(BinaryKind::kAdd, 1, value)));
  }

  // Multiplies `factor` by the numbers in `value`, and gives the power of x that is the rest of it.
  // That is negative if it has another form.
  int PowerOf(ValueId x, ValueId value, double& factor, int depth = 3) const {
    if (value == x) return 1;
    if (const std::optional<double> number = r_.fact(value).Scalar();
        number && r_.fact(value).rank() <= r_.fact(x).rank()) {
      factor *= *number;
      return 0;
    }
    if (With(BinaryKind::kPow, 3, value) == x) return 3;
    if (With(BinaryKind::kPow, 2, value) == x) return 2;
    const auto [a, b] = Operands(BinaryKind::kMul, value);
    if (a == kNoValue || depth == 0) return -100;
    return PowerOf(x, a, factor, depth - 1) + PowerOf(x, b, factor, depth - 1);
  }

  bool IsCubicTerm(ValueId x, ValueId value) const {
    double factor = 1;
    return x != kNoValue && PowerOf(x, value, factor) == 3 && IsClose(factor, 0.044715);
  }

  // x, where `value` is 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ^ 3)).
  ValueId TanhGate(ValueId value) const {
    const ValueId sum = Scaled(std::sqrt(2 / std::numbers::pi),
                               Of(UnaryKind::kTanh, With(BinaryKind::kAdd, 1, value)));
    const auto [a, b] = Operands(BinaryKind::kAdd, sum);
    return IsCubicTerm(a, b) ? a : IsCubicTerm(b, a) ? b : kNoValue;
  }

  // a * b as x * 0.5 * gate, however the three are grouped.
  std::optional<ValueId> Gelu(UnaryKind kind, ValueId a, ValueId b) {
    const auto gate = [&](ValueId value) {
      return kind == UnaryKind::kGelu ? ErfGate(value) : TanhGate(value);
    };
    ValueId x = kNoValue;
    if (gate(b) == Scaled(0.5, a)) x = gate(b);
    if (gate(Scaled(0.5, b)) == a) x = a;
    if (const auto [p, q] = Operands(BinaryKind::kMul, a); IsNumber(b, 0.5, a) && p != kNoValue) {
      if (gate(q) == p) x = p;
      if (gate(p) == q) x = q;
    }
    if (x == kNoValue) return std::nullopt;
    return r_.Add(Unary{kind}, {x});
  }

  // deviations / sqrt(mean(deviations ^ 2) + epsilon), with `variance` what is under the root.
  Replacement Normalization(ValueId deviations, ValueId variance) {
    auto [mean, epsilon] = Operands(BinaryKind::kAdd, variance);
    if (r_.fact(mean).constant) std::swap(mean, epsilon);
    if (!r_.fact(epsilon).Scalar() || r_.fact(epsilon).rank() > r_.fact(mean).rank() ||
        Squared(MeanOverLastAxis(mean)) != deviations) {
      return std::nullopt;
    }
    const auto [x, center] = Operands(BinaryKind::kSub, deviations);
    const bool centered = x != kNoValue && MeanOverLastAxis(center) == x;
    return Just(r_.Add(Normalize{-1, static_cast<float>(*r_.fact(epsilon).Scalar()), centered},
                       {centered ? x : deviations}));
  }

  Rewriter& r_;
};

}  // namespace

Replacement FuseFormulas(Rewriter& r, const Node& node) {
  const Binary* const binary = node.op->As<Binary>();
  if (binary == nullptr || binary->clamp != Clamp{} || !IsFloat(r.OutputFact().type)) {
    return std::nullopt;
  }
  Formulas formulas(r);
  const ValueId a = node.inputs[0];
  const ValueId b = node.inputs[1];
  if (binary->kind == BinaryKind::kSub) return formulas.SoftmaxOf(a, b, /*logarithm=*/true);
  if (binary->kind == BinaryKind::kDiv) {
    if (Replacement fused = formulas.SoftmaxOf(a, b, /*logarithm=*/false)) return fused;
  }
  // The other formulas match their numbers only as closely as float32 holds them.
  if (r.OutputFact().type != DataType::kFloat32) return std::nullopt;
  switch (binary->kind) {
    case BinaryKind::kMul:
    case BinaryKind::kDiv:
      return formulas.Fuse(node, binary->kind);
    case BinaryKind::kAdd:
      return r.fact(a).constant ? formulas.Affine(b, a, 2) : formulas.Affine(a, b, 2);
    default:
      return std::nullopt;
  }
}

}  // namespace tenon
