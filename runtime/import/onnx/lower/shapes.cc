// Operators that make constants, or give a tensor another shape or order.
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/range.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/transpose.h"

namespace tenon::onnx {
namespace {

ValueIds LowerConstant(NodeContext& n) {
  GraphBuilder& b = n.builder();
  ValueIds values;
  if (auto tensor = n.Optional<OwnedTensor>("value")) values.push_back(b.Constant(*tensor));
  if (auto number = n.Optional<int64_t>("value_int")) values.push_back(n.Integer(*number));
  if (auto list = n.Optional<std::vector<int64_t>>("value_ints")) values.push_back(n.List(*list));
  if (auto number = n.Optional<float>("value_float")) {
    values.push_back(b.Scalar(DataType::kFloat32, *number));
  }
  if (auto list = n.Optional<std::vector<float>>("value_floats")) {
    values.push_back(n.FloatList(*list));
  }
  n.Check(values.size() == 1, "it must have exactly one value");
  return values;
}

ValueIds LowerConstantOfShape(NodeContext& n) {
  const std::optional<OwnedTensor> value = n.Optional<OwnedTensor>("value");
  const ValueId fill =
      value ? n.AsScalar(n.builder().Constant(*value)) : n.builder().Scalar(DataType::kFloat32, 0);
  return {n.Add(Expand{}, {fill, n.Input(0)})};
}

ValueIds LowerRange(NodeContext& n) {
  n.Type("stash_type", DataType::kFloat32);  // No element is reached by repeated sums.
  return {n.Add(Range{}, {n.Input(0), n.Input(1), n.Input(2)})};
}

ValueIds LowerShape(NodeContext& n) {
  const int64_t start = n.Int("start", 0);
  const int64_t end = n.Int("end", kToEnd);
  return {start == 0 && end == kToEnd ? n.Sizes(n.Input(0)) : n.Sizes(n.Input(0), start, end)};
}

ValueIds LowerSize(NodeContext& n) {
  return {n.AsScalar(n.Size(n.Add(Flatten{0}, {n.Input(0)}), 1))};
}

ValueIds LowerReshape(NodeContext& n) {
  return {n.Add(Reshape{.zero_copies_dimension = !n.Flag("allowzero")}, {n.Input(0), n.Input(1)})};
}

ValueIds LowerFlatten(NodeContext& n) { return {n.Add(Flatten{n.Int("axis", 1)}, {n.Input(0)})}; }

ValueIds LowerSqueeze(NodeContext& n) {
  return {n.Add(Squeeze{}, {n.Input(0), n.OptionalList(1, "axes")})};
}

ValueIds LowerUnsqueeze(NodeContext& n) {
  return {n.Add(Unsqueeze{}, {n.Input(0), n.OptionalList(1, "axes")})};
}

ValueIds LowerTranspose(NodeContext& n) {
  const std::vector<int64_t> order = n.Ints("perm");
  return {n.Add(Transpose{}, {n.Input(0), order.empty() ? kNoValue : n.List(order)})};
}

ValueIds LowerExpand(NodeContext& n) { return {n.Add(Expand{}, {n.Input(0), n.Input(1)})}; }

ValueIds LowerTile(NodeContext& n) { return {n.Add(Tile{}, {n.Input(0), n.Input(1)})}; }

ValueIds LowerConcat(NodeContext& n) {
  return {n.Add(Concat{n.Required<int64_t>("axis")}, n.InputsFrom(0))};
}

ValueIds LowerSplit(NodeContext& n) {
  const int count = n.output_count();
  n.Check(n.Int("num_outputs", count) == count, "num_outputs is not the number of its outputs");
  return n.builder().Add(Split{n.Int("axis", 0)}, {n.Input(0), n.OptionalList(1, "split")}, count);
}

ValueIds LowerSlice(NodeContext& n) {
  return {n.Add(Slice{}, {n.Input(0), n.OptionalList(1, "starts"), n.OptionalList(2, "ends"),
                          n.OptionalList(3, "axes"), n.OptionalInput(4)})};
}

ValueIds LowerPad(NodeContext& n) {
  const auto mode = n.Choice<PadMode>("mode", {{"constant", PadMode::kConstant},
                                               {"edge", PadMode::kEdge},
                                               {"reflect", PadMode::kReflect},
                                               {"wrap", PadMode::kWrap}});
  const ValueId x = n.Input(0);
  const ValueId value = n.opset() < 11 ? n.Like(x, n.Float("value", 0)) : n.NonEmptyInput(2);
  return {n.Add(Pad{mode}, {x, n.OptionalList(1, "pads"), value, n.OptionalInput(3)})};
}

struct Blocks {
  ValueId side;
  bool depth_first;  // Whether a block's cells, and not the channels, vary slowest along the depth.
};

Blocks ReadBlocks(NodeContext& n) {
  constexpr int64_t kMaxBlockSize = 1 << 20;
  const auto side = n.Required<int64_t>("blocksize");
  n.Check(side > 0 && side <= kMaxBlockSize, "blocksize is out of range");
  return {n.List({side}), n.Choice<bool>("mode", {{"DCR", true}, {"CRD", false}})};
}

ValueIds LowerDepthToSpace(NodeContext& n) {
  const auto [side, depth_first] = ReadBlocks(n);
  const ValueId x = n.Input(0);
  const ValueId batch = n.Size(x, 0);
  const ValueId channels = n.Over(n.Size(x, 1), n.Times(side, side));
  const ValueId area = n.Sizes(x, 2, kToEnd);
  const ValueId cells =
      depth_first
          ? n.Permuted(n.Reshaped(x, {batch, side, side, channels, area}), {0, 3, 4, 1, 5, 2})
          : n.Permuted(n.Reshaped(x, {batch, channels, side, side, area}), {0, 1, 4, 2, 5, 3});
  return {n.Reshaped(cells, {batch, channels, n.Times(area, side)})};
}

ValueIds LowerSpaceToDepth(NodeContext& n) {
  const auto [side, depth_first] = ReadBlocks(n);
  const ValueId x = n.Input(0);
  const ValueId rows = n.Over(n.Size(x, 2), side);
  const ValueId columns = n.Over(n.Size(x, 3), side);
  const ValueId blocks = n.Reshaped(x, {n.Sizes(x, 0, 2), rows, side, columns, side});
  const ValueId cells =
      depth_first ? n.Permuted(blocks, {0, 3, 5, 1, 2, 4}) : n.Permuted(blocks, {0, 1, 3, 5, 2, 4});
  const ValueId depth = n.Times(n.Size(x, 1), n.Times(side, side));
  return {n.Reshaped(cells, {n.Size(x, 0), depth, rows, columns})};
}

}  // namespace

OperatorTable ShapeOperators() {
  return {
      {"Concat", LowerConcat},
      {"Constant", LowerConstant},
      {"ConstantOfShape", LowerConstantOfShape},
      {"DepthToSpace", LowerDepthToSpace},
      {"Expand", LowerExpand},
      {"Flatten", LowerFlatten},
      {"Pad", LowerPad},
      {"Range", LowerRange},
      {"Reshape", LowerReshape},
      {"Shape", LowerShape},
      {"Size", LowerSize},
      {"Slice", LowerSlice},
      {"SpaceToDepth", LowerSpaceToDepth},
      {"Split", LowerSplit},
      {"Squeeze", LowerSqueeze},
      {"Tile", LowerTile},
      {"Transpose", LowerTranspose},
      {"Unsqueeze", LowerUnsqueeze},
  };
}

}  // namespace tenon::onnx
