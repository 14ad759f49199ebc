#include <numbers>

#include "runtime/ops/binary.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/conv.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/range.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/select.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/transpose.h"
#include "runtime/ops/unary.h"
#include "runtime/passes/row_independence.h"
#include "tests/runtime/graph_testing.h"

namespace tenon {
namespace {

class Passes : public testing::Test {
 protected:
  ValueId Weights(const TensorShape& shape) {
    return b_.Constant(RandomTensor(random_, DataType::kFloat32, shape));
  }
  ValueId Number(double value) { return b_.Scalar(DataType::kFloat32, value); }
  ValueId Apply(BinaryKind kind, ValueId x, ValueId y) { return b_.Add(Binary{kind}, {x, y}); }
  ValueId Relu(ValueId x) { return b_.Add(Unary{UnaryKind::kClip, 0, INFINITY}, {x}); }
  ValueId Turn(ValueId x, const Permutation& order) {
    return b_.Add(Transpose{}, {x, b_.Integers(order)});
  }
  // As the ONNX importer writes it.
  ValueId ChannelsFirstConv(ValueId x, ValueId weights) {
    return Turn(b_.Add(Conv{}, {Turn(x, ToChannelsLast(4)), Turn(weights, ToChannelsLast(4))}),
                ToChannelsFirst(4));
  }
  ValueId Rounded(ValueId x, double scale, int zero_point) {
    const ValueId step = Number(scale);
    const ValueId zero = b_.Scalar(DataType::kUint8, zero_point);
    return b_.Add(Dequantize{}, {b_.Add(Quantize{DataType::kUint8}, {x, step, zero}), step, zero});
  }

  // The operators that are left, having checked that the answer is the same.
  std::string Optimized(ValueId output, const TensorShape& input, double tolerance = 1e-5) {
    const Graph original = Finished(b_, {output});
    const Graph optimized = Optimize(original).value();
    const OwnedTensor x = RandomTensor(random_, DataType::kFloat32, input);
    EXPECT_TRUE(Matches(LoadedGraph(optimized).Run({x}).value(),
                        LoadedGraph(original).Run({x}).value(), {tolerance}));
    std::string names;
    for (const Node& node : optimized.nodes) {
      absl::StrAppend(&names, names.empty() ? "" : " ", node.op->traits().name);
    }
    return names;
  }

  std::mt19937 random_{5};
  GraphBuilder b_;
};

TEST_F(Passes, PaddingBatchNormAndReluJoinAConvolutionAndTransposesGoToTheEdges) {
  ValueId x = b_.Add(
      Pad{}, {FloatInput(b_, {kDynamic, 3, kDynamic, 6}), b_.Integers({0, 0, 0, 0, 0, 0, 0, 0})});
  x = ChannelsFirstConv(x, Weights({4, 3, 3, 3}));
  x = Relu(
      Apply(BinaryKind::kAdd, Apply(BinaryKind::kMul, x, Weights({4, 1, 1})), Weights({4, 1, 1})));
  x = b_.Add(Pad{}, {x, b_.Integers({0, 0, 1, 2, 0, 0, 0, 1})});
  EXPECT_EQ(Optimized(ChannelsFirstConv(x, Weights({2, 4, 3, 3})), {2, 3, 7, 6}),
            "Pad Transpose Conv Conv Transpose");
}

TEST_F(Passes, AChannelShuffleStaysChannelsLast) {
  ValueId x = Turn(FloatInput(b_, {kDynamic, 5, 5, 6}), ToChannelsFirst(4));
  x = Turn(b_.Add(Reshape{}, {x, b_.Integers({-1, 2, 3, 5, 5})}), {0, 2, 1, 3, 4});
  x = b_.Add(Reshape{}, {x, b_.Integers({-1, 6, 5, 5})});
  const std::string names = Optimized(Turn(Relu(x), ToChannelsLast(4)), {2, 5, 5, 6});
  EXPECT_EQ(names.find("Transpose"), names.rfind("Transpose")) << names;
}

TEST_F(Passes, QuantizedPatternsBecomeIntegerOperatorsAndTables) {
  const ValueId x = Rounded(FloatInput(b_, {1, 3, 6, 6}), 0.01, 120);
  ValueId y =
      Rounded(Relu(ChannelsFirstConv(x, Rounded(Weights({3, 3, 1, 1}), 0.01, 131))), 0.01, 3);
  y = Rounded(Apply(BinaryKind::kAdd, y, x), 0.02, 60);
  y = Rounded(Apply(BinaryKind::kMul, y, b_.Add(Unary{UnaryKind::kTanh}, {y})), 0.05, 0);
  const std::string names = Optimized(y, {1, 3, 6, 6}, 0.051);
  EXPECT_THAT(names, testing::StartsWith("Quantize Transpose Conv "));
  EXPECT_THAT(names, testing::EndsWith(" Add Lookup Transpose Dequantize"));
}

TEST_F(Passes, SpelledOutLayerNormAndGeluAreFound) {
  const auto mean = [&](ValueId x) {
    return b_.Add(Reduce{ReduceKind::kMean, true}, {x, b_.Integers({-1})});
  };
  const ValueId x = FloatInput(b_, {kDynamic, 16});
  const ValueId centered = Apply(BinaryKind::kSub, x, mean(x));
  const ValueId variance = mean(Apply(BinaryKind::kPow, centered, Number(2)));
  ValueId y =
      Apply(BinaryKind::kDiv, centered,
            b_.Add(Unary{UnaryKind::kSqrt}, {Apply(BinaryKind::kAdd, variance, Number(1e-5))}));
  y = Apply(BinaryKind::kAdd, Apply(BinaryKind::kMul, y, Weights({16})), Weights({16}));
  const ValueId erf =
      b_.Add(Unary{UnaryKind::kErf}, {Apply(BinaryKind::kDiv, y, Number(std::numbers::sqrt2))});
  y = Apply(BinaryKind::kMul, Apply(BinaryKind::kMul, y, Apply(BinaryKind::kAdd, erf, Number(1))),
            Number(0.5));
  EXPECT_EQ(Optimized(y, {3, 16}), "Normalize Gelu");
}

TEST_F(Passes, TanhGeluIsFoundWithItsFactorInsideTheCube) {
  const auto times = [&](ValueId a, ValueId b) { return Apply(BinaryKind::kMul, a, b); };
  const ValueId x = FloatInput(b_, {kDynamic, 16});
  const ValueId sum = Apply(BinaryKind::kAdd, x, times(x, times(x, times(Number(0.044715), x))));
  const ValueId tanh =
      b_.Add(Unary{UnaryKind::kTanh}, {times(Number(std::sqrt(2 / std::numbers::pi)), sum)});
  const ValueId y = times(x, times(Number(0.5), Apply(BinaryKind::kAdd, Number(1), tanh)));
  EXPECT_EQ(Optimized(y, {3, 16}), "GeluTanh");
}

TEST_F(Passes, AResidualJoinsItsProductButIsNotScaledWithTheWeights) {
  const ValueId x = FloatInput(b_, {kDynamic, 4, 5, 3});
  const auto block = [&](ValueId in) {
    return Apply(BinaryKind::kAdd, in, b_.Add(Conv{}, {in, Weights({3, 1, 1, 3})}));
  };
  const ValueId y = Apply(BinaryKind::kMul, block(Relu(block(x))), Weights({3}));
  EXPECT_EQ(Optimized(y, {2, 4, 5, 3}), "Conv Conv Mul");
}

TEST_F(Passes, OnlyASliceThatKeepsTheOrderIsDropped) {
  ValueId x = FloatInput(b_, {3, 4});
  x = b_.Add(Slice{}, {x, b_.Integers({0}), b_.Integers({3})});
  x = b_.Add(Slice{}, {x, b_.Integers({-1}), b_.Integers({-9}), kNoValue, b_.Integers({-1})});
  EXPECT_EQ(Optimized(x, {3, 4}), "Slice");
}

TEST_F(Passes, AttentionIsFoundWithItsScaleMaskAndGuard) {
  const ValueId x = FloatInput(b_, {kDynamic, 2, kDynamic, 8});
  ValueId scores = Apply(BinaryKind::kDiv, b_.Add(MatMul{}, {x, Turn(x, {0, 1, 3, 2})}), Number(3));
  // Every key is hidden from the second head.
  const ValueId hidden = b_.Constant(Floats({2, 1, 1}, {0, -INFINITY}));
  const ValueId mask = Apply(BinaryKind::kAdd, Weights({5}), hidden);
  scores = b_.Add(Softmax{}, {Apply(BinaryKind::kAdd, mask, scores)});
  scores = b_.Add(Select{}, {b_.Add(Unary{UnaryKind::kIsNan}, {scores}), Number(0), scores});
  EXPECT_EQ(Optimized(b_.Add(MatMul{}, {scores, x}), {3, 2, 5, 8}), "Mul Attention");
}

TEST_F(Passes, AFillIsNotFoldedIntoGigabytes) {
  const ValueId fill = b_.Add(Expand{}, {Number(1), b_.Integers({1 << 20, 1 << 20})});
  EXPECT_FALSE(b_.fact(fill).constant);
  EXPECT_TRUE(b_.status().ok());
}

// Whether `build`, of a [rows, 4, 6] input and the count of rows, keeps rows independent.
bool RowsAreIndependent(absl::FunctionRef<ValueId(GraphBuilder&, ValueId, ValueId)> build) {
  GraphBuilder b;
  const ValueId x = FloatInput(b, {kDynamic, 4, 6});
  const ValueId rows = b.Add(Gather{}, {b.Add(Shape{}, {x}), b.Integers({0})});
  return HasIndependentRows(Finished(b, {build(b, x, rows)}));
}

TEST(RowIndependence, HoldsThroughShapeArithmeticAndMergedAxes) {
  EXPECT_TRUE(RowsAreIndependent([](GraphBuilder& b, ValueId x, ValueId rows) {
    const ValueId flat = b.Add(Softmax{}, {b.Add(Reshape{}, {x, b.Integers({-1, 6})})});
    const ValueId shape = b.Add(Concat{}, {rows, b.Integers({1, 24})});
    const ValueId token = b.Add(Expand{}, {b.Scalar(DataType::kFloat32, 1), shape});
    return b.Add(Concat{1}, {token, b.Add(Reshape{}, {flat, shape})});
  }));
}

TEST(RowIndependence, FailsWhereRowsMeetOrAreCounted) {
  EXPECT_FALSE(RowsAreIndependent(
      [](GraphBuilder& b, ValueId x, ValueId) { return b.Add(Softmax{0}, {x}); }));
  EXPECT_FALSE(RowsAreIndependent(
      [](GraphBuilder& b, ValueId x, ValueId) { return b.Add(DynamicQuantize{}, {x}, 3)[0]; }));
  EXPECT_FALSE(RowsAreIndependent([](GraphBuilder& b, ValueId x, ValueId) {
    return b.Add(Binary{BinaryKind::kSub}, {x, b.Add(Reduce{ReduceKind::kMax}, {x})});
  }));
  EXPECT_FALSE(RowsAreIndependent([](GraphBuilder& b, ValueId x, ValueId) {
    return b.Add(Slice{},
                 {x, b.Integers({-1}), b.Integers({INT64_MIN}), kNoValue, b.Integers({-1})});
  }));
  EXPECT_FALSE(RowsAreIndependent([](GraphBuilder& b, ValueId x, ValueId) {
    return b.Add(Reshape{}, {b.Add(Transpose{}, {x}), b.Integers({-1, 24})});
  }));
  EXPECT_FALSE(RowsAreIndependent([](GraphBuilder& b, ValueId x, ValueId rows) {
    return b.Add(Binary{BinaryKind::kDiv}, {x, b.Add(Cast{}, {rows})});
  }));
  EXPECT_FALSE(RowsAreIndependent([](GraphBuilder& b, ValueId, ValueId rows) {
    return b.Add(Range{}, {b.Integers({0}), rows, b.Integers({1})});
  }));
}

}  // namespace
}  // namespace tenon
