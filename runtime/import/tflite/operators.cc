#include "runtime/import/tflite/operators.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "runtime/import/importer.h"

namespace tenon {
namespace tflite {
namespace {

template <UnaryKind kKind>
void UnaryOf(Lowering& n) {
  LowerUnary(n, {kKind});
}

template <BinaryKind kKind>
void BinaryOf(Lowering& n) {
  LowerBinary(n, kKind);
}

template <BinaryKind kKind, typename Options>
void FusedBinaryOf(Lowering& n) {
  LowerBinary(n, kKind, n.options<Options>().activation());
}

template <ReduceKind kKind>
void ReduceOf(Lowering& n) {
  LowerReduce(n, kKind);
}

// A name, its lowering, its least and most inputs, and its outputs.
constexpr OperatorRule kBuiltinOperators[] = {
    {"ABS", UnaryOf<UnaryKind::kAbs>},
    {"ADD", FusedBinaryOf<BinaryKind::kAdd, schema::AddOptions>, 2},
    {"ADD_N", LowerAddN, 1, kAnyCount},
    {"ARG_MAX", [](Lowering& n) { LowerArgReduce(n, /*largest=*/true); }, 2},
    {"ARG_MIN", [](Lowering& n) { LowerArgReduce(n, /*largest=*/false); }, 2},
    {"AVERAGE_POOL_2D", LowerAveragePool},
    {"BATCH_MATMUL", LowerBatchMatMul, 2},
    {"BATCH_TO_SPACE_ND", LowerBatchToSpace, 3},
    {"BROADCAST_TO", LowerBroadcastTo, 2},
    {"CAST", LowerCast},
    {"CEIL", UnaryOf<UnaryKind::kCeil>},
    {"CONCATENATION", LowerConcatenation, 1, kAnyCount},
    {"CONV_2D", LowerConv2D, 2, 3},
    {"CONV_3D", LowerConv3D, 2, 3},
    {"COS", UnaryOf<UnaryKind::kCos>},
    {"CUMSUM", LowerCumSum, 2},
    {"DEPTHWISE_CONV_2D", LowerDepthwiseConv2D, 2, 3},
    {"DEPTH_TO_SPACE", LowerDepthToSpace},
    {"DEQUANTIZE", LowerDequantize},
    {"DIV", FusedBinaryOf<BinaryKind::kDiv, schema::DivOptions>, 2},
    {"ELU", [](Lowering& n) { LowerUnary(n, {UnaryKind::kElu, 1, 1}); }},
    {"EMBEDDING_LOOKUP", LowerEmbeddingLookup, 2},
    {"EQUAL", BinaryOf<BinaryKind::kEqual>, 2},
    {"EXP", UnaryOf<UnaryKind::kExp>},
    {"EXPAND_DIMS", LowerExpandDims, 2},
    {"FILL", LowerFill, 2},
    {"FLOOR", UnaryOf<UnaryKind::kFloor>},
    {"FLOOR_DIV", BinaryOf<BinaryKind::kFloorDiv>, 2},
    {"FLOOR_MOD", BinaryOf<BinaryKind::kFloorMod>, 2},
    {"FULLY_CONNECTED", LowerFullyConnected, 2, 3},
    {"GATHER", LowerGather, 2},
    {"GATHER_ND", LowerGatherNd, 2},
    {"GELU", LowerGelu},
    {"GREATER", BinaryOf<BinaryKind::kGreater>, 2},
    {"GREATER_EQUAL", BinaryOf<BinaryKind::kGreaterEqual>, 2},
    {"HARD_SWISH", UnaryOf<UnaryKind::kHardSwish>},
    {"IF", LowerIf, 1, kAnyCount, kAnyCount},
    {"L2_NORMALIZATION", LowerL2Normalization},
    {"L2_POOL_2D", LowerL2Pool},
    {"LEAKY_RELU", LowerLeakyRelu},
    {"LESS", BinaryOf<BinaryKind::kLess>, 2},
    {"LESS_EQUAL", BinaryOf<BinaryKind::kLessEqual>, 2},
    {"LOCAL_RESPONSE_NORMALIZATION", LowerLocalResponseNorm},
    {"LOG", UnaryOf<UnaryKind::kLog>},
    {"LOGICAL_AND", BinaryOf<BinaryKind::kAnd>, 2},
    {"LOGICAL_NOT", UnaryOf<UnaryKind::kNot>},
    {"LOGICAL_OR", BinaryOf<BinaryKind::kOr>, 2},
    {"LOGISTIC", UnaryOf<UnaryKind::kSigmoid>},
    {"LOG_SOFTMAX", LowerLogSoftmax},
    {"MAXIMUM", BinaryOf<BinaryKind::kMax>, 2},
    {"MAX_POOL_2D", LowerMaxPool},
    {"MEAN", ReduceOf<ReduceKind::kMean>, 2},
    {"MINIMUM", BinaryOf<BinaryKind::kMin>, 2},
    {"MIRROR_PAD", LowerMirrorPad, 2},
    {"MUL", FusedBinaryOf<BinaryKind::kMul, schema::MulOptions>, 2},
    {"NEG", UnaryOf<UnaryKind::kNeg>},
    {"NOT_EQUAL", BinaryOf<BinaryKind::kNotEqual>, 2},
    {"ONE_HOT", LowerOneHot, 4},
    {"PACK", LowerPack, 1, kAnyCount},
    {"PAD", LowerPad, 2, 3},
    {"PADV2", LowerPad, 2, 3},
    {"POW", BinaryOf<BinaryKind::kPow>, 2},
    {"PRELU", BinaryOf<BinaryKind::kPRelu>, 2},
    {"QUANTIZE", LowerQuantize},
    {"RANGE", LowerRange, 3},
    {"RANK", LowerRank},
    {"REDUCE_ALL", ReduceOf<ReduceKind::kMin>, 2},
    {"REDUCE_ANY", ReduceOf<ReduceKind::kMax>, 2},
    {"REDUCE_MAX", ReduceOf<ReduceKind::kMax>, 2},
    {"REDUCE_MIN", ReduceOf<ReduceKind::kMin>, 2},
    {"REDUCE_PROD", ReduceOf<ReduceKind::kProduct>, 2},
    {"RELU", [](Lowering& n) { LowerUnary(n, {UnaryKind::kClip, 0, Clamp{}.high}); }},
    {"RELU6", [](Lowering& n) { LowerUnary(n, {UnaryKind::kClip, 0, 6}); }},
    {"RELU_0_TO_1", [](Lowering& n) { LowerUnary(n, {UnaryKind::kClip, 0, 1}); }},
    {"RELU_N1_TO_1", [](Lowering& n) { LowerUnary(n, {UnaryKind::kClip, -1, 1}); }},
    {"RESHAPE", LowerReshape, 1, 2},
    {"RESIZE_BILINEAR", LowerResizeBilinear, 2},
    {"RESIZE_NEAREST_NEIGHBOR", LowerResizeNearest, 2},
    {"REVERSE_V2", LowerReverse, 2},
    {"ROUND", UnaryOf<UnaryKind::kRound>},
    {"RSQRT", UnaryOf<UnaryKind::kRsqrt>},
    {"SELECT", LowerSelect, 3},
    {"SELECT_V2", LowerSelectV2, 3},
    {"SHAPE", LowerShape},
    {"SIGN", UnaryOf<UnaryKind::kSign>},
    {"SIN", UnaryOf<UnaryKind::kSin>},
    {"SLICE", LowerSlice, 3},
    {"SOFTMAX", LowerSoftmax},
    {"SPACE_TO_BATCH_ND", LowerSpaceToBatch, 3},
    {"SPACE_TO_DEPTH", LowerSpaceToDepth},
    {"SPLIT", LowerSplit, 2, 2, kAnyCount},
    {"SPLIT_V", LowerSplitV, 3, 3, kAnyCount},
    {"SQRT", UnaryOf<UnaryKind::kSqrt>},
    {"SQUARE", LowerSquare},
    {"SQUARED_DIFFERENCE", BinaryOf<BinaryKind::kSquaredDifference>, 2},
    {"SQUEEZE", LowerSqueeze},
    {"STABLEHLO_COMPOSITE", LowerComposite, 0, kAnyCount, kAnyCount},
    {"STRIDED_SLICE", LowerStridedSlice, 4},
    {"SUB", FusedBinaryOf<BinaryKind::kSub, schema::SubOptions>, 2},
    {"SUM", ReduceOf<ReduceKind::kSum>, 2},
    {"TANH", UnaryOf<UnaryKind::kTanh>},
    {"TILE", LowerTile, 2},
    {"TOPK_V2", LowerTopK, 2, 2, 2},
    {"TRANSPOSE", LowerTranspose, 2},
    {"TRANSPOSE_CONV", LowerTransposeConv, 3, 4},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", LowerSequenceLstm, 1, 24},
    {"UNPACK", LowerUnpack, 1, 1, kAnyCount},
    {"WHERE", LowerWhere},
    {"WHILE", LowerWhile, 1, kAnyCount, kAnyCount},
    {"ZEROS_LIKE", LowerZerosLike},
};

constexpr OperatorRule kCustomOperators[] = {
    {"TFLite_Detection_PostProcess", LowerDetectionPostProcess, 3, 3, 4},
};

}  // namespace

const OperatorRule* FindOperator(const OperatorName& name) {
  using Rules = std::span<const OperatorRule>;
  const Rules rules = name.is_custom ? Rules(kCustomOperators) : Rules(kBuiltinOperators);
  const auto found =
      std::ranges::find_if(rules, [&](const OperatorRule& rule) { return name.text == rule.name; });
  return found == rules.end() ? nullptr : &*found;
}

absl::Status AdviceOnCustomOperator(absl::string_view name) {
  if (absl::StartsWith(name, "Flex")) {
    return Unsupported(
        "Flex operators need TensorFlow itself: use the plain export, converted without "
        "SELECT_TF_OPS");
  }
  if (absl::StartsWith(name, "edgetpu")) {
    return Unsupported(
        "this file was compiled for an Edge TPU: use the plain export that it was compiled from");
  }
  return Unsupported(
      "custom operators are private to the engine that the file was prepared for: use the plain "
      "export, which has only builtin ones");
}

}  // namespace tflite

std::vector<std::string> SupportedTfliteOperators() {
  std::vector<std::string> names;
  for (const tflite::OperatorRule& rule : tflite::kBuiltinOperators) names.emplace_back(rule.name);
  for (const tflite::OperatorRule& rule : tflite::kCustomOperators) names.emplace_back(rule.name);
  std::ranges::sort(names);
  return names;
}

}  // namespace tenon
