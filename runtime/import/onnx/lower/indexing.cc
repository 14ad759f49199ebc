// Operators that read, write or find elements by their positions.
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/gather_elements.h"
#include "runtime/ops/gather_nd.h"
#include "runtime/ops/non_max_suppression.h"
#include "runtime/ops/non_zero.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/scatter.h"
#include "runtime/ops/top_k.h"

namespace tenon::onnx {
namespace {

ValueIds LowerGather(NodeContext& n) {
  return {n.Add(Gather{.axis = n.Int("axis", 0)}, {n.Input(0), n.Input(1)})};
}

ValueIds LowerGatherElements(NodeContext& n) {
  return {n.Add(GatherElements{n.Int("axis", 0)}, {n.Input(0), n.Input(1)})};
}

ValueIds LowerGatherND(NodeContext& n) {
  return {n.Add(GatherNd{.batch_dims = n.Int("batch_dims", 0)}, {n.Input(0), n.Input(1)})};
}

ValueIds ScatterAlong(NodeContext& n, std::optional<int64_t> axis) {
  // Empty for a mean.
  const auto combine =
      n.Choice<std::optional<ScatterCombine>>("reduction", {{"none", ScatterCombine::kReplace},
                                                            {"add", ScatterCombine::kAdd},
                                                            {"mul", ScatterCombine::kMul},
                                                            {"min", ScatterCombine::kMin},
                                                            {"max", ScatterCombine::kMax},
                                                            {"mean", std::nullopt}});
  const ValueId x = n.Input(0);
  const ValueId indices = n.Input(1);
  const ValueId updates = n.Input(2);
  if (combine) return {n.Add(Scatter{axis, *combine}, {x, indices, updates})};

  const bool real = IsFloat(n.type(x));
  const DataType wide =
      real ? DataType::kFloat64 : (IsUnsigned(n.type(x)) ? DataType::kUint64 : DataType::kInt64);
  const auto ones = [&](ValueId like) {
    return n.Add(Expand{}, {n.builder().Scalar(wide, 1), n.Sizes(like)});
  };
  const Scatter add = {axis, ScatterCombine::kAdd};
  const ValueId sums = n.Add(add, {n.Converted(x, wide), indices, n.Converted(updates, wide)});
  const ValueId counts = n.Add(add, {ones(x), indices, ones(updates)});
  const ValueId means = n.Apply(real ? BinaryKind::kDiv : BinaryKind::kFloorDiv, sums, counts);
  return {n.Converted(means, n.type(x))};
}

ValueIds LowerScatterElements(NodeContext& n) { return ScatterAlong(n, n.Int("axis", 0)); }

ValueIds LowerScatterND(NodeContext& n) { return ScatterAlong(n, std::nullopt); }

ValueIds LowerNonZero(NodeContext& n) { return {n.Add(NonZero{}, {n.Input(0)})}; }

ValueIds LowerCompress(NodeContext& n) {
  const std::optional<int64_t> axis = n.Optional<int64_t>("axis");
  const ValueId x = axis ? n.Input(0) : n.Reshaped(n.Input(0), {n.List({-1})});
  const ValueId chosen = n.Add(Squeeze{}, {n.Add(NonZero{}, {n.Input(1)}), n.List({0})});
  return {n.Add(Gather{.axis = axis.value_or(0)}, {x, chosen})};
}

ValueIds LowerTopK(NodeContext& n) {
  n.Accept({"sorted"});  // Without it, any order will do.
  const TopK top = {.axis = n.Int("axis", -1), .largest = n.Flag("largest", true)};
  const ValueId k = n.opset() < 10 ? n.List({n.Required<int64_t>("k")}) : n.Input(1);
  return n.builder().Add(top, {n.Input(0), k}, 2);
}

ValueIds LowerNonMaxSuppression(NodeContext& n) {
  return {
      n.Add(NonMaxSuppression{.centered_boxes = n.Flag("center_point_box")},
            {n.Input(0), n.Input(1), n.NonEmptyInput(2), n.NonEmptyInput(3), n.NonEmptyInput(4)})};
}

ValueIds LowerOneHot(NodeContext& n) {
  const int64_t axis = n.Int("axis", -1);
  const ValueId depth = n.AsScalar(n.Converted(n.Input(1), DataType::kInt64));
  const ValueId given = n.Unsqueezed(n.Converted(n.Input(0), DataType::kInt64), {axis});
  const ValueId indices =
      n.Where(n.Apply(BinaryKind::kLess, given, n.Integer(0)), n.Plus(given, depth), given);
  const ValueId hot = n.Apply(BinaryKind::kEqual, indices, n.AlongAxis(n.Iota(depth), given, axis));
  const ValueId values = n.Reshaped(n.Input(2), {n.List({2})});
  return {n.Where(hot, n.Sliced(values, 0, 1, 2), n.Sliced(values, 0, 0, 1))};
}

// For each cell of x's last two axes, its column less its row.
ValueId DiagonalNumbers(NodeContext& n, ValueId x) {
  const ValueId rows = n.Unsqueezed(n.Iota(n.Size(x, -2)), {1});
  return n.Minus(n.Iota(n.Size(x, -1)), rows);
}

ValueIds LowerTrilu(NodeContext& n) {
  const BinaryKind side =
      n.Flag("upper", true) ? BinaryKind::kGreaterEqual : BinaryKind::kLessEqual;
  const ValueId x = n.Input(0);
  const ValueId diagonal = n.HasInput(1) ? n.AsScalar(n.Input(1)) : n.Integer(0);
  return {n.Where(n.Apply(side, DiagonalNumbers(n, x), diagonal), x, n.Like(x, 0))};
}

ValueIds LowerEyeLike(NodeContext& n) {
  const ValueId x = n.Input(0);
  n.Check(!n.fact(x).has_rank || n.fact(x).rank() == 2, "its input must be a matrix");
  const ValueId eye = n.Apply(BinaryKind::kEqual, DiagonalNumbers(n, x), n.Integer(n.Int("k", 0)));
  return {n.Converted(eye, n.Type("dtype", n.type(x)))};
}

}  // namespace

OperatorTable IndexingOperators() {
  return {
      {"Compress", LowerCompress},
      {"EyeLike", LowerEyeLike},
      {"Gather", LowerGather},
      {"GatherElements", LowerGatherElements},
      {"GatherND", LowerGatherND},
      {"NonMaxSuppression", LowerNonMaxSuppression},
      {"NonZero", LowerNonZero},
      {"OneHot", LowerOneHot},
      {"Scatter", LowerScatterElements},
      {"ScatterElements", LowerScatterElements},
      {"ScatterND", LowerScatterND},
      {"TopK", LowerTopK},
      {"Trilu", LowerTrilu},
  };
}

}  // namespace tenon::onnx
