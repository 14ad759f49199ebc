// Operators that read a shape, change one, or make a tensor from one.
#include "runtime/import/tflite/operators.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/range.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/shape.h"

namespace tenon::tflite {
namespace {

std::vector<int64_t> PerAxisOption(Lowering& n, const flatbuffers::Vector<int32_t>* list) {
  if (Count(list) > kMaxRank) {
    n.Fail(Invalid("an option lists more than ", kMaxRank, " axes"));
    return {};
  }
  const std::vector<int32_t> values = ToVector(list);
  return {values.begin(), values.end()};
}

ValueId NewShape(Lowering& n) {
  if (n.has_input(1)) {
    const Fact& given = n.fact(n.Raw(1));
    if (IsInteger(given.type) && (!given.has_rank || given.rank() == 1)) return n.List(1);
  }
  std::vector<int64_t> shape = PerAxisOption(n, n.options<schema::ReshapeOptions>().new_shape());
  if (shape == std::vector<int64_t>{0}) shape.clear();  // How old converters write a scalar.
  return n.Integers(shape);
}

}  // namespace

void LowerReshape(Lowering& n) { n.WriteMoved(n.Add(Reshape{}, {n.Movable(0), NewShape(n)}), 0); }

void LowerSqueeze(Lowering& n) {
  const auto axes = PerAxisOption(n, n.options<schema::SqueezeOptions>().squeeze_dims());
  n.WriteMoved(n.Add(Squeeze{}, {n.Movable(0), axes.empty() ? kNoValue : n.Integers(axes)}), 0);
}

void LowerExpandDims(Lowering& n) {
  n.WriteMoved(n.Add(Unsqueeze{}, {n.Movable(0), n.List(1)}), 0);
}

void LowerShape(Lowering& n) {
  n.Write(n.Converted(n.Add(Shape{}, {n.Raw(0)}), n.output().info.type));
}

void LowerRank(Lowering& n) { n.Write(n.builder().Scalar(DataType::kInt32, n.RankOf(n.Raw(0)))); }

void LowerFill(Lowering& n) { n.WriteMoved(n.Add(Expand{}, {n.Movable(1), n.List(0)}), 1); }

void LowerZerosLike(Lowering& n) {
  const TensorSpec& zeros = n.output();
  const ValueId zero =
      n.builder().Scalar(zeros.is_quantized() ? DataType::kFloat32 : zeros.info.type, 0);
  n.Write(n.Add(Expand{}, {zero, n.Add(Shape{}, {n.Raw(0)})}));
}

void LowerBroadcastTo(Lowering& n) {
  const ValueId shape = n.List(1);
  // Expand would broadcast the shape as well. Reshape makes that an error.
  n.WriteMoved(n.Add(Reshape{}, {n.Add(Expand{}, {n.Movable(0), shape}), shape}), 0);
}

void LowerRange(Lowering& n) { n.Write(n.Add(Range{}, {n.Real(0), n.Real(1), n.Real(2)})); }

}  // namespace tenon::tflite
