// Short names for the nodes that lowerings are made of. Sizes are values too, so that one formula
// serves fixed and dynamic shapes: what is known at load folds away.
#pragma once

#include <limits>
#include <vector>

#include "runtime/graph/builder.h"
#include "runtime/ops/binary.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/unary.h"

namespace tenon::onnx {

inline constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Formulas {
 public:
  explicit Formulas(GraphBuilder& builder) : builder_(builder) {}

  GraphBuilder& builder() { return builder_; }
  const Fact& fact(ValueId x) const { return builder_.fact(x); }
  DataType type(ValueId x) const { return fact(x).type; }
  // Fails, and gives 0, where the rank is not known until the run.
  int Rank(ValueId x);
  // Fails unless `holds`, and returns whether all is still well.
  bool Check(bool holds, absl::string_view complaint);

  template <typename Attributes>
  ValueId Add(Attributes attributes, const ValueIds& inputs) {
    return builder_.Add(std::move(attributes), inputs);
  }

  // Constants: an int64 and a float32 vector, an int64 scalar, and a scalar of x's type.
  ValueId List(const std::vector<int64_t>& values) { return builder_.Integers(values); }
  ValueId FloatList(const std::vector<float>& values);
  ValueId Integer(int64_t value);
  ValueId Like(ValueId x, double value) { return builder_.Scalar(type(x), value); }

  ValueId Apply(UnaryKind kind, ValueId x) { return Add(Unary{kind}, {x}); }
  ValueId Apply(BinaryKind kind, ValueId a, ValueId b) { return Add(Binary{kind}, {a, b}); }
  ValueId Plus(ValueId a, ValueId b) { return Apply(BinaryKind::kAdd, a, b); }
  ValueId Minus(ValueId a, ValueId b) { return Apply(BinaryKind::kSub, a, b); }
  ValueId Times(ValueId a, ValueId b) { return Apply(BinaryKind::kMul, a, b); }
  ValueId Over(ValueId a, ValueId b) { return Apply(BinaryKind::kDiv, a, b); }
  ValueId Scaled(ValueId x, double factor) { return factor == 1 ? x : Times(x, Like(x, factor)); }
  ValueId Where(ValueId condition, ValueId a, ValueId b);
  // Keeps the reduced axes, with size 1.
  ValueId Reduced(ReduceKind kind, ValueId x, ValueId axes);

  // Leaves an absent value absent.
  ValueId Converted(ValueId x, DataType to);
  // 16-bit floats become float32.
  ValueId Widened(ValueId x);

  // These give int64 vectors, of one entry where they speak of a single size.
  ValueId Sizes(ValueId x);
  ValueId Sizes(ValueId x, int64_t begin, int64_t end);
  ValueId Size(ValueId x, int64_t axis);
  // The axes of x from `first` on.
  ValueId AxesFrom(ValueId x, int64_t first);
  // 0, 1, ... count - 1.
  ValueId Iota(ValueId count);

  ValueId Joined(const ValueIds& parts, int64_t axis = 0);
  // To the sizes that `parts` hold between them.
  ValueId Reshaped(ValueId x, const ValueIds& parts);
  ValueId AsScalar(ValueId x) { return Reshaped(x, {List({})}); }
  ValueId Unsqueezed(ValueId x, const std::vector<int64_t>& axes);
  ValueId Permuted(ValueId x, const std::vector<int64_t>& permutation);
  ValueId Sliced(ValueId x, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);
  // Shapes `vector` so that it broadcasts along that axis of x.
  ValueId AlongAxis(ValueId vector, ValueId x, int64_t axis);
  ValueId ChannelsLast(ValueId x, int rank);
  ValueId ChannelsFirst(ValueId x, int rank);

 private:
  GraphBuilder& builder_;
};

}  // namespace tenon::onnx
