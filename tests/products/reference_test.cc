// The products' shape rules, and their reference evaluations against sums worked out on paper.

#include "gmock/gmock.h"
#include "runtime/graph/weight_store.h"
#include "runtime/ops/conv.h"
#include "runtime/ops/conv_transpose.h"
#include "runtime/ops/matmul.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {
namespace {

using testing::HasSubstr;

OwnedTensor Int8s(TensorShape shape, const std::vector<int64_t>& values) {
  return TensorOfIntegers(DataType::kInt8, std::move(shape), values);
}

testing::AssertionResult Gives(const OpPtr& op, const std::vector<Operand>& operands,
                               const ConstTensor& expected) {
  const auto outputs = RunReference(op, operands);
  if (!outputs.ok()) return testing::AssertionFailure() << outputs.status();
  return Matches((*outputs)[0], expected);
}

std::string Refusal(const OpPtr& op, const std::vector<Operand>& operands) {
  return std::string(RunReference(op, operands).status().message());
}

TEST(ProductReferenceTest, ConvPadsStridesAndDilates) {
  const Conv conv = {.window = {{2}, {2}, {1}, {0}}, .clamp = {.high = 40}};
  EXPECT_TRUE(
      Gives(MakeOp(conv),
            {Floats({1, 5, 1}, {1, 2, 3, 4, 5}), Floats({1, 2, 1}, {1, 10}), Floats({1}, {3})},
            Floats({1, 2, 1}, {23, 40})));
}

TEST(ProductReferenceTest, GroupsOwnRunsOfOutputChannels) {
  EXPECT_TRUE(Gives(MakeOp(Conv{.groups = 2}),
                    {Floats({1, 1, 2}, {1, 10}), Floats({4, 1, 1}, {1, 2, 3, 4})},
                    Floats({1, 1, 4}, {1, 2, 30, 40})));
}

TEST(ProductReferenceTest, ConvTransposeOverlapsAndCrops) {
  const OwnedTensor x = Floats({1, 2, 1}, {1, 10});
  const OwnedTensor w = Floats({1, 3, 1}, {1, 2, 3});
  ConvTranspose conv = {.window = {.strides = {2}}};
  EXPECT_TRUE(Gives(MakeOp(conv), {x, w}, Floats({1, 5, 1}, {1, 2, 13, 20, 30})));
  EXPECT_TRUE(Gives(MakeOp(conv), {x, w, {}, {}, {}, Int64s({6})},
                    Floats({1, 6, 1}, {1, 2, 13, 20, 30, 0})));
  conv.window.auto_pad = AutoPad::kSameUpper;
  EXPECT_TRUE(Gives(MakeOp(conv), {x, w}, Floats({1, 4, 1}, {1, 2, 13, 20})));
  conv.window.auto_pad = AutoPad::kSameLower;
  EXPECT_TRUE(Gives(MakeOp(conv), {x, w}, Floats({1, 4, 1}, {2, 13, 20, 30})));
}

TEST(ProductReferenceTest, MatMulTransposesAndTakesVectors) {
  const OwnedTensor square = Floats({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(Gives(MakeOp(MatMul{.transpose_a = true}), {square, square},
                    Floats({2, 2}, {10, 14, 14, 20})));
  EXPECT_TRUE(Gives(MakeOp(MatMul{}), {Floats({2}, {1, 10}), square}, Floats({2}, {31, 42})));
}

TEST(ProductReferenceTest, QuantizedResultsRoundToEvenAndSaturate) {
  // The real input is 1.5, and the real weights are 1, 3 and 100.
  const QuantizedProduct form = {
      {DataType::kInt8, 0.5, 2}, {{1, 1, 2}, {-1}}, {DataType::kInt8, 1, 10}};
  EXPECT_TRUE(Gives(MakeOp(MatMul{.arithmetic = form}),
                    {Int8s({1}, {5}), Int8s({1, 3}, {0, 2, 49})}, Int8s({3}, {12, 14, 127})));
}

TEST(ProductReferenceTest, DynamicRowsHaveTheirOwnScales) {
  const DynamicProduct form = {.weights = {{0.5}, {0}}};
  EXPECT_TRUE(Gives(MakeOp(MatMul{.arithmetic = form}),
                    {Floats({2, 2}, {127, 1.4, -254, 2.8}), Int8s({2}, {2, 2})},
                    Floats({2}, {128, -252})));
}

TEST(ProductReferenceTest, IntegerZeroPointsFollowRowsAndColumns) {
  EXPECT_TRUE(Gives(
      MakeOp(MatMul{.arithmetic = IntegerProduct{}}),
      {Int8s({2, 1}, {5, 5}), Int8s({1, 2}, {9, 9}), {}, Int8s({2}, {1, 2}), Int8s({2}, {0, -1})},
      TensorOfIntegers(DataType::kInt32, {2, 2}, {36, 40, 27, 30})));
}

TEST(ProductRulesTest, MismatchesAreNamed) {
  const OwnedTensor x = Floats({1, 1, 2}, {1, 2});
  EXPECT_THAT(Refusal(MakeOp(Conv{}), {x, Floats({1, 1, 1}, {1})}), HasSubstr("2 channels"));
  EXPECT_THAT(Refusal(MakeOp(Conv{.groups = 0}), {x, x}), HasSubstr("0 groups"));
  const OwnedTensor empty = Floats({1, 1 << 30, 0}, {});
  EXPECT_THAT(Refusal(MakeOp(Conv{}), {empty, empty}), HasSubstr("no input channels"));
  EXPECT_THAT(Refusal(MakeOp(Conv{}), {x, x, x}), HasSubstr("the bias"));
  EXPECT_THAT(Refusal(MakeOp(MatMul{}), {x, x}), HasSubstr("inner sizes are 2 and 1"));
  EXPECT_THAT(Refusal(MakeOp(MatMul{.arithmetic = DynamicProduct{}}), {x, Int8s({2}, {1, 1})}),
              HasSubstr("0 weight scales"));
}

TEST(ProductRulesTest, PackingSharesWeightsAndChecksThemWithoutTheInput) {
  const Fact x = Fact::OfUnknownRank(DataType::kFloat32);
  const Fact w = Fact::OfConstant(Floats({2, 1, 1}, {1, 2}));
  const std::vector<const Fact*> inputs = {&x, &w};
  WeightStore store;
  EXPECT_THAT(MakeOp(Conv{})->Pack(inputs, store).value().absorbed_inputs, testing::ElementsAre(1));
  const size_t bytes = store.bytes();
  ASSERT_TRUE(MakeOp(Conv{})->Pack(inputs, store).ok());
  EXPECT_EQ(store.bytes(), bytes);
  EXPECT_FALSE(MakeOp(Conv{.groups = 0})->Pack(inputs, store).ok());
}

}  // namespace
}  // namespace tenon
