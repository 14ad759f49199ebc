#include "runtime/import/onnx/operators.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/require.h"

namespace tenon::onnx {
namespace {

ValueIds LowerUnary(NodeContext& n, UnaryKind kind, double alpha = 0, double beta = 0) {
  return {n.Add(Unary{kind, alpha, beta}, {n.Input(0)})};
}

template <UnaryKind kKind>
ValueIds Function(NodeContext& n) {
  return LowerUnary(n, kKind);
}

template <BinaryKind kKind>
ValueIds Operation(NodeContext& n) {
  return {n.Apply(kKind, n.Input(0), n.Input(1))};
}

ValueId FoldInputs(NodeContext& n, BinaryKind kind) {
  ValueId result = n.Input(0);
  for (const ValueId next : n.InputsFrom(1)) result = n.Apply(kind, result, next);
  return result;
}

template <BinaryKind kKind>
ValueIds Variadic(NodeContext& n) {
  return {FoldInputs(n, kKind)};
}

ValueIds LowerMean(NodeContext& n) {
  const ValueId sum = FoldInputs(n, BinaryKind::kAdd);
  return {n.Over(sum, n.Like(sum, static_cast<double>(n.InputsFrom(0).size())))};
}

ValueIds LowerRelu(NodeContext& n) { return LowerUnary(n, UnaryKind::kClip, 0, kInfinity); }

ValueIds LowerLeakyRelu(NodeContext& n) {
  return LowerUnary(n, UnaryKind::kLeakyRelu, n.Float("alpha", 0.01F));
}

ValueIds LowerElu(NodeContext& n) { return LowerUnary(n, UnaryKind::kElu, n.Float("alpha", 1), 1); }

ValueIds LowerSelu(NodeContext& n) {
  return LowerUnary(n, UnaryKind::kElu, n.Float("alpha", 1.6732632F), n.Float("gamma", 1.050701F));
}

template <UnaryKind kKind>
ValueIds WithAlpha(NodeContext& n) {
  return LowerUnary(n, kKind, n.Float("alpha", 1));
}

ValueIds LowerHardSigmoid(NodeContext& n) {
  return LowerUnary(n, UnaryKind::kHardSigmoid, n.Float("alpha", 0.2F), n.Float("beta", 0.5F));
}

ValueIds LowerGelu(NodeContext& n) {
  return LowerUnary(n, n.Choice<UnaryKind>("approximate", {{"none", UnaryKind::kGelu},
                                                           {"tanh", UnaryKind::kGeluTanh}}));
}

ValueIds LowerIsInf(NodeContext& n) {
  return LowerUnary(n, UnaryKind::kIsInf, n.Flag("detect_negative", true),
                    n.Flag("detect_positive", true));
}

ValueIds LowerClip(NodeContext& n) {
  ValueId x = n.Input(0);
  const auto bound = [&](int index, const char* name) {
    const std::optional<float> attribute = n.Optional<float>(name);
    return attribute ? n.Like(x, *attribute) : n.OptionalInput(index);
  };
  const ValueId low = bound(1, "min");
  const ValueId high = bound(2, "max");
  const std::optional<double> least = low == kNoValue ? -kInfinity : n.fact(low).Scalar();
  const std::optional<double> most = high == kNoValue ? kInfinity : n.fact(high).Scalar();
  if (IsFloat(n.type(x)) && least && most && *least <= *most) {
    return LowerUnary(n, UnaryKind::kClip, *least, *most);
  }
  if (low != kNoValue) x = n.Apply(BinaryKind::kMax, x, n.AsScalar(low));
  if (high != kNoValue) x = n.Apply(BinaryKind::kMin, x, n.AsScalar(high));
  return {x};
}

ValueIds LowerMod(NodeContext& n) {
  const BinaryKind kind = n.Flag("fmod") ? BinaryKind::kTruncMod : BinaryKind::kFloorMod;
  return {n.Apply(kind, n.Input(0), n.Input(1))};
}

ValueIds LowerBitShift(NodeContext& n) {
  n.Required<std::string>("direction");
  const auto kind = n.Choice<BinaryKind>(
      "direction", {{"LEFT", BinaryKind::kShiftLeft}, {"RIGHT", BinaryKind::kShiftRight}});
  return {n.Apply(kind, n.Input(0), n.Input(1))};
}

ValueIds LowerWhere(NodeContext& n) { return {n.Where(n.Input(0), n.Input(1), n.Input(2))}; }

ValueIds CastInput(NodeContext& n, DataType to) {
  n.Accept({"saturate", "round_mode"});  // For 8-bit floats.
  return {n.Converted(n.Input(0), to)};
}

ValueIds LowerCast(NodeContext& n) {
  const absl::StatusOr<DataType> to = ElementType(n.Required<int64_t>("to"));
  if (!to.ok()) n.Refuse(to.status());
  return CastInput(n, to.value_or(DataType::kFloat32));
}

ValueIds LowerCastLike(NodeContext& n) { return CastInput(n, n.type(n.Input(1))); }

ValueIds LowerIdentity(NodeContext& n) { return {n.Input(0)}; }

ValueIds LowerDropout(NodeContext& n) {
  constexpr const char* kRandom = "unsupported training_mode, which drops elements at random";
  n.Accept({"ratio", "seed"});
  ValueId x = n.Input(0);
  const ValueId ratio = n.HasInput(1) ? n.Input(1) : n.Like(x, 0.5);
  if (n.HasInput(2)) {
    const ValueId keeps_all = n.Apply(BinaryKind::kOr, n.Apply(UnaryKind::kNot, n.Input(2)),
                                      n.Apply(BinaryKind::kEqual, ratio, n.Like(ratio, 0)));
    const std::optional<double> known = n.fact(keeps_all).Scalar();
    if (known == 0) n.Refuse(Unsupported(kRandom));
    if (!known) x = n.Add(Require{Unsupported(kRandom)}, {x, keeps_all});
  }
  if (!n.WantsOutput(1)) return {x};
  const ValueId kept = n.builder().Scalar(n.opset() < 10 ? n.type(x) : DataType::kBool, 1);
  return {x, n.Add(Expand{}, {kept, n.Sizes(x)})};
}

}  // namespace

OperatorTable ElementwiseOperators() {
  return {
      {"Abs", Function<UnaryKind::kAbs>},
      {"Acos", Function<UnaryKind::kAcos>},
      {"Acosh", Function<UnaryKind::kAcosh>},
      {"Add", Operation<BinaryKind::kAdd>},
      {"And", Operation<BinaryKind::kAnd>},
      {"Asin", Function<UnaryKind::kAsin>},
      {"Asinh", Function<UnaryKind::kAsinh>},
      {"Atan", Function<UnaryKind::kAtan>},
      {"Atanh", Function<UnaryKind::kAtanh>},
      {"BitShift", LowerBitShift},
      {"BitwiseAnd", Operation<BinaryKind::kAnd>},
      {"BitwiseNot", Function<UnaryKind::kNot>},
      {"BitwiseOr", Operation<BinaryKind::kOr>},
      {"BitwiseXor", Operation<BinaryKind::kXor>},
      {"Cast", LowerCast},
      {"CastLike", LowerCastLike},
      {"Ceil", Function<UnaryKind::kCeil>},
      {"Celu", WithAlpha<UnaryKind::kCelu>},
      {"Clip", LowerClip},
      {"Cos", Function<UnaryKind::kCos>},
      {"Cosh", Function<UnaryKind::kCosh>},
      {"Div", Operation<BinaryKind::kDiv>},
      {"Dropout", LowerDropout},
      {"Elu", LowerElu},
      {"Equal", Operation<BinaryKind::kEqual>},
      {"Erf", Function<UnaryKind::kErf>},
      {"Exp", Function<UnaryKind::kExp>},
      {"Floor", Function<UnaryKind::kFloor>},
      {"Gelu", LowerGelu},
      {"Greater", Operation<BinaryKind::kGreater>},
      {"GreaterOrEqual", Operation<BinaryKind::kGreaterEqual>},
      {"HardSigmoid", LowerHardSigmoid},
      {"HardSwish", Function<UnaryKind::kHardSwish>},
      {"Identity", LowerIdentity},
      {"IsInf", LowerIsInf},
      {"IsNaN", Function<UnaryKind::kIsNan>},
      {"LeakyRelu", LowerLeakyRelu},
      {"Less", Operation<BinaryKind::kLess>},
      {"LessOrEqual", Operation<BinaryKind::kLessEqual>},
      {"Log", Function<UnaryKind::kLog>},
      {"Max", Variadic<BinaryKind::kMax>},
      {"Mean", LowerMean},
      {"Min", Variadic<BinaryKind::kMin>},
      {"Mish", Function<UnaryKind::kMish>},
      {"Mod", LowerMod},
      {"Mul", Operation<BinaryKind::kMul>},
      {"Neg", Function<UnaryKind::kNeg>},
      {"Not", Function<UnaryKind::kNot>},
      {"Or", Operation<BinaryKind::kOr>},
      {"PRelu", Operation<BinaryKind::kPRelu>},
      {"Pow", Operation<BinaryKind::kPow>},
      {"Reciprocal", Function<UnaryKind::kReciprocal>},
      {"Relu", LowerRelu},
      {"Round", Function<UnaryKind::kRound>},
      {"Selu", LowerSelu},
      {"Sigmoid", Function<UnaryKind::kSigmoid>},
      {"Sign", Function<UnaryKind::kSign>},
      {"Sin", Function<UnaryKind::kSin>},
      {"Sinh", Function<UnaryKind::kSinh>},
      {"Softplus", Function<UnaryKind::kSoftplus>},
      {"Softsign", Function<UnaryKind::kSoftsign>},
      {"Sqrt", Function<UnaryKind::kSqrt>},
      {"Sub", Operation<BinaryKind::kSub>},
      {"Sum", Variadic<BinaryKind::kAdd>},
      {"Swish", WithAlpha<UnaryKind::kSwish>},
      {"Tan", Function<UnaryKind::kTan>},
      {"Tanh", Function<UnaryKind::kTanh>},
      {"ThresholdedRelu", WithAlpha<UnaryKind::kThresholdedRelu>},
      {"Where", LowerWhere},
      {"Xor", Operation<BinaryKind::kXor>},
  };
}

}  // namespace tenon::onnx
