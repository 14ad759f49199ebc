#include "runtime/import/onnx/formulas.h"

#include "runtime/ops/cast.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/range.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/select.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/transpose.h"
#include "runtime/tensor/elements.h"

namespace tenon::onnx {

int Formulas::Rank(ValueId x) {
  if (!fact(x).has_rank) builder_.Fail(Unsupported("the rank of its input must be known at load"));
  return fact(x).rank();
}

bool Formulas::Check(bool holds, absl::string_view complaint) {
  if (!holds) builder_.Fail(Invalid(complaint));
  return builder_.status().ok();
}

ValueId Formulas::FloatList(const std::vector<float>& values) {
  return builder_.Constant(
      TensorOfDoubles(DataType::kFloat32, {std::ssize(values)}, {values.begin(), values.end()}));
}

ValueId Formulas::Integer(int64_t value) {
  return builder_.Constant(TensorOfIntegers(DataType::kInt64, {}, {value}));
}

ValueId Formulas::Where(ValueId condition, ValueId a, ValueId b) {
  return Add(Select{}, {condition, a, b});
}

ValueId Formulas::Reduced(ReduceKind kind, ValueId x, ValueId axes) {
  return Add(Reduce{.kind = kind, .keep_dims = true}, {x, axes});
}

ValueId Formulas::Converted(ValueId x, DataType to) {
  return x == kNoValue || type(x) == to ? x : Add(Cast{to}, {x});
}

ValueId Formulas::Widened(ValueId x) {
  return IsFloat(type(x)) && SizeOf(type(x)) == 2 ? Converted(x, DataType::kFloat32) : x;
}

ValueId Formulas::Sizes(ValueId x) { return Add(Shape{}, {x}); }

ValueId Formulas::Sizes(ValueId x, int64_t begin, int64_t end) {
  return Sliced(Sizes(x), 0, begin, end);
}

ValueId Formulas::Size(ValueId x, int64_t axis) { return Add(Gather{}, {Sizes(x), List({axis})}); }

ValueId Formulas::AxesFrom(ValueId x, int64_t first) {
  return Sliced(Iota(Sizes(Sizes(x))), 0, first, kToEnd);
}

ValueId Formulas::Iota(ValueId count) {
  return Add(Range{}, {Integer(0), AsScalar(count), Integer(1)});
}

ValueId Formulas::Joined(const ValueIds& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : Add(Concat{axis}, parts);
}

ValueId Formulas::Reshaped(ValueId x, const ValueIds& parts) {
  return Add(Reshape{}, {x, Joined(parts)});
}

ValueId Formulas::Unsqueezed(ValueId x, const std::vector<int64_t>& axes) {
  return Add(Unsqueeze{}, {x, List(axes)});
}

ValueId Formulas::Permuted(ValueId x, const std::vector<int64_t>& permutation) {
  return Add(Transpose{}, {x, List(permutation)});
}

ValueId Formulas::Sliced(ValueId x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  return Add(Slice{}, {x, List({begin}), List({end}), List({axis}), List({step})});
}

ValueId Formulas::AlongAxis(ValueId vector, ValueId x, int64_t axis) {
  const ValueId later_sizes = Sliced(Sizes(x, axis, kToEnd), 0, 1, kToEnd);
  const ValueId ones = Add(Expand{}, {Integer(1), Sizes(later_sizes)});
  return Reshaped(vector, {Sizes(vector), ones});
}

ValueId Formulas::ChannelsLast(ValueId x, int rank) {
  if (!Check(rank >= 2 && rank <= kMaxRank, "it needs a batch axis and a channel axis")) {
    return kNoValue;
  }
  return Permuted(x, ToChannelsLast(rank));
}

ValueId Formulas::ChannelsFirst(ValueId x, int rank) {
  return builder_.status().ok() ? Permuted(x, ToChannelsFirst(rank)) : kNoValue;
}

}  // namespace tenon::onnx
