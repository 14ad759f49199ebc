#include "runtime/import/onnx/lower/shared.h"
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/arg_reduce.h"
#include "runtime/ops/cumsum.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/softmax.h"

namespace tenon::onnx {
namespace {

// A Reduce node's axes, and what it does with them.
class Reducer {
 public:
  explicit Reducer(NodeContext& n)
      : n_(n), axes_(n.OptionalList(1, "axes")), keep_dims_(n.Flag("keepdims", true)) {
    if (n.Flag("noop_with_empty_axes")) {
      if (axes_ == kNoValue) axes_ = n.List({});
      return;
    }
    if (axes_ == kNoValue) return;
    // An empty list stands for every axis.
    if (const Fact& list = n.fact(axes_); !list.is_concrete()) {
      const ValueId is_empty = n.Apply(BinaryKind::kEqual, n.Sizes(axes_), n.Integer(0));
      const ValueId count = n.Where(is_empty, n.Sizes(n.Sizes(n.Input(0))), n.Integer(0));
      axes_ = n.Joined({axes_, n.Iota(count)});
    } else if (list.num_elements() == 0) {
      axes_ = kNoValue;
    }
  }

  ValueId operator()(ReduceKind kind, ValueId x) const {
    return n_.Add(Reduce{kind, keep_dims_}, {x, axes_});
  }
  ValueId Sum(ValueId x) const { return (*this)(ReduceKind::kSum, x); }
  ValueId axes() const { return axes_; }

 private:
  NodeContext& n_;
  ValueId axes_;
  bool keep_dims_;
};

template <ReduceKind kKind>
ValueIds Reduction(NodeContext& n) {
  return {Reducer(n)(kKind, n.Input(0))};
}

// The input in a type that roots and logarithms can be taken in.
ValueId RealInput(NodeContext& n) {
  const ValueId x = n.Input(0);
  return IsFloat(n.type(x)) ? n.Widened(x) : n.Converted(x, DataType::kFloat64);
}

ValueIds InInputType(NodeContext& n, ValueId result) {
  return {n.Converted(result, n.type(n.Input(0)))};
}

ValueIds LowerReduceL1(NodeContext& n) {
  return {Reducer(n).Sum(n.Apply(UnaryKind::kAbs, n.Input(0)))};
}

ValueIds LowerReduceSumSquare(NodeContext& n) {
  const ValueId x = n.Widened(n.Input(0));
  return InInputType(n, Reducer(n).Sum(n.Times(x, x)));
}

ValueIds LowerReduceL2(NodeContext& n) {
  const ValueId x = RealInput(n);
  return InInputType(n, n.Apply(UnaryKind::kSqrt, Reducer(n).Sum(n.Times(x, x))));
}

ValueIds LowerReduceLogSum(NodeContext& n) {
  return InInputType(n, n.Apply(UnaryKind::kLog, Reducer(n).Sum(RealInput(n))));
}

ValueIds LowerReduceLogSumExp(NodeContext& n) {
  const Reducer reducer(n);
  const ValueId x = RealInput(n);
  // The largest is taken out so that nothing overflows, unless that would give inf - inf.
  const ValueId largest = n.Reduced(ReduceKind::kMax, x, reducer.axes());
  const ValueId infinite = n.Add(Unary{UnaryKind::kIsInf, 1, 1}, {largest});
  const ValueId shift = n.Where(infinite, n.Like(x, 0), largest);
  const ValueId sum = reducer.Sum(n.Apply(UnaryKind::kExp, n.Minus(x, shift)));
  return InInputType(n, n.Plus(n.Apply(UnaryKind::kLog, sum), reducer.Sum(shift)));
}

template <bool kLargest>
ValueIds ArgExtreme(NodeContext& n) {
  return {n.Add(ArgReduce{.largest = kLargest,
                          .axis = n.Int("axis", 0),
                          .keep_dims = n.Flag("keepdims", true),
                          .last_of_ties = n.Flag("select_last_index")},
                {n.Input(0)})};
}

ValueIds LowerCumSum(NodeContext& n) {
  return {n.Add(CumSum{n.Flag("exclusive"), n.Flag("reverse")}, {n.Input(0), n.Input(1)})};
}

// Before opset 13, the softmax family works on all the axes from `axis` on, taken as one.
ValueId OverSoftmaxAxis(NodeContext& n, ValueId x, int64_t axis, int64_t opset,
                        absl::FunctionRef<ValueId(ValueId, int64_t)> apply) {
  const bool is_last = axis == -1 || axis == n.fact(x).rank() - 1;
  if (opset >= 13 || is_last) return apply(x, axis);
  return n.Reshaped(apply(n.Add(Flatten{axis}, {x}), 1), {n.Sizes(x)});
}

int64_t ReadSoftmaxAxis(NodeContext& n) { return n.Int("axis", n.opset() < 13 ? 1 : -1); }

template <bool kLogarithm>
ValueIds SoftmaxForm(NodeContext& n) {
  return {SoftmaxOf(n, n.Input(0), ReadSoftmaxAxis(n), n.opset(), kLogarithm)};
}

ValueIds LowerHardmax(NodeContext& n) {
  const auto mark_largest = [&](ValueId x, int64_t axis) {
    const ValueId best = n.Add(ArgReduce{.axis = axis, .keep_dims = true}, {x});
    const ValueId positions = n.AlongAxis(n.Iota(n.Size(x, axis)), x, axis);
    return n.Converted(n.Apply(BinaryKind::kEqual, positions, best), n.type(x));
  };
  return {OverSoftmaxAxis(n, n.Input(0), ReadSoftmaxAxis(n), n.opset(), mark_largest)};
}

}  // namespace

ValueId SoftmaxOf(NodeContext& n, ValueId x, int64_t axis, int64_t opset, bool logarithm) {
  return OverSoftmaxAxis(n, x, axis, opset, [&](ValueId rows, int64_t along) {
    return n.Add(Softmax{.axis = along, .logarithm = logarithm}, {rows});
  });
}

OperatorTable ReductionOperators() {
  return {
      {"ArgMax", ArgExtreme<true>},
      {"ArgMin", ArgExtreme<false>},
      {"CumSum", LowerCumSum},
      {"Hardmax", LowerHardmax},
      {"LogSoftmax", SoftmaxForm<true>},
      {"ReduceL1", LowerReduceL1},
      {"ReduceL2", LowerReduceL2},
      {"ReduceLogSum", LowerReduceLogSum},
      {"ReduceLogSumExp", LowerReduceLogSumExp},
      {"ReduceMax", Reduction<ReduceKind::kMax>},
      {"ReduceMean", Reduction<ReduceKind::kMean>},
      {"ReduceMin", Reduction<ReduceKind::kMin>},
      {"ReduceProd", Reduction<ReduceKind::kProduct>},
      {"ReduceSum", Reduction<ReduceKind::kSum>},
      {"ReduceSumSquare", LowerReduceSumSquare},
      {"Softmax", SoftmaxForm<false>},
  };
}

}  // namespace tenon::onnx
