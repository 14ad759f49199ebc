// The operators that only move elements.
#include <algorithm>
#include <numeric>

#include "gmock/gmock.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/range.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/transpose.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {
namespace {

class CopyTest : public testing::Test {
 protected:
  static constexpr int kRounds = 150;

  static std::vector<double> Result(const OpPtr& op, const std::vector<Operand>& operands) {
    return ToDoubles(RunReference(op, operands).value()[0]);
  }
  static std::string Refusal(const OpPtr& op, const std::vector<Operand>& operands, int count = 1) {
    return std::string(RunReference(op, operands, count).status().message());
  }

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random_);
  }
  std::vector<int64_t> Each(size_t count, int64_t low, int64_t high) {
    std::vector<int64_t> list(count);
    for (int64_t& entry : list) entry = Between(low, high);
    return list;
  }
  // Of each element size, with dimensions around the vector widths.
  OwnedTensor AnyTensor() {
    constexpr std::array kTypes = {DataType::kInt8, DataType::kInt16, DataType::kFloat32,
                                   DataType::kInt64};
    constexpr std::array kSizes = {1, 2, 2, 3, 4, 7, 8, 15, 16, 17, 33, 70};
    TensorShape shape;
    for (int64_t rank = Between(1, 4); rank > 0; --rank) {
      shape.push_back(kSizes.at(Between(0, NumElements(shape) > 100 ? 4 : kSizes.size() - 1)));
    }
    return Filled(kTypes.at(Between(0, 3)), shape);
  }
  OwnedTensor Filled(DataType type, const TensorShape& shape) {
    return RandomTensor(random_, type, shape, -100, 100);
  }

  std::mt19937 random_{7};
  const OwnedTensor four_ = Floats({4}, {1, 2, 3, 4});
  const OwnedTensor matrix_ = Floats({2, 3}, {1, 2, 3, 4, 5, 6});
};

TEST_F(CopyTest, PadsInEachMode) {
  const auto padded = [&](PadMode mode) {
    return Result(MakeOp(Pad{mode}), {four_, Int64s({2, 1})});
  };
  EXPECT_THAT(padded(PadMode::kConstant), testing::ElementsAre(0, 0, 1, 2, 3, 4, 0));
  EXPECT_THAT(padded(PadMode::kEdge), testing::ElementsAre(1, 1, 1, 2, 3, 4, 4));
  EXPECT_THAT(padded(PadMode::kReflect), testing::ElementsAre(3, 2, 1, 2, 3, 4, 3));
  EXPECT_THAT(padded(PadMode::kSymmetric), testing::ElementsAre(2, 1, 1, 2, 3, 4, 4));
  EXPECT_THAT(padded(PadMode::kWrap), testing::ElementsAre(3, 4, 1, 2, 3, 4, 1));
  EXPECT_THAT(Result(MakeOp(Pad{}), {four_, Int64s({-1, 1}), Floats({}, {9})}),
              testing::ElementsAre(2, 3, 4, 9));
}

TEST_F(CopyTest, MovesElementsAsNumPyDoes) {
  EXPECT_THAT(Result(MakeOp(Transpose{}), {matrix_}), testing::ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(Result(MakeOp(Slice{}), {four_, Int64s({-1}), Int64s({INT64_MIN}), {}, Int64s({-2})}),
              testing::ElementsAre(4, 2));
  EXPECT_THAT(Result(MakeOp(Gather{1}), {matrix_, Int64s({-1, 0})}),
              testing::ElementsAre(3, 1, 6, 4));
  EXPECT_THAT(Result(MakeOp(Gather{1, 1}), {matrix_, Int64s({2, 0})}), testing::ElementsAre(3, 4));
  EXPECT_THAT(Result(MakeOp(Concat{-1}), {matrix_, Floats({2, 1}, {7, 8})}),
              testing::ElementsAre(1, 2, 3, 7, 4, 5, 6, 8));
  EXPECT_THAT(Result(MakeOp(Tile{}), {Floats({2}, {1, 2}), Int64s({2})}),
              testing::ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(Result(MakeOp(Range{}), {Int64s({5}), Int64s({0}), Int64s({-2})}),
              testing::ElementsAre(5, 3, 1));
}

TEST_F(CopyTest, NamesWhatDoesNotFit) {
  EXPECT_EQ(Refusal(MakeOp(Reshape{}), {matrix_, Int64s({4, -1})}),
            "cannot reshape [2,3] to [4,-1]");
  EXPECT_EQ(Refusal(MakeOp(Gather{}), {four_, Int64s({4})}),
            "an index is out of range for an axis of size 4");
  EXPECT_EQ(Refusal(MakeOp(Transpose{}), {matrix_, Int64s({0, 0})}), "axis 0 is repeated");
  EXPECT_EQ(Refusal(MakeOp(Split{}), {four_, Int64s({1, 2})}, 2),
            "cannot split axis 0 of [4] into [1,2]");
  EXPECT_THAT(Refusal(MakeOp(Expand{}), {four_, Int64s({1LL << 40, 1LL << 40, 4})}),
              testing::HasSubstr("too large"));
}

TEST_F(CopyTest, TransposeKernel) {
  for (int round = 0; round < 2 * kRounds; ++round) {
    const OwnedTensor x = AnyTensor();
    std::vector<int64_t> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    ASSERT_TRUE(KernelMatchesReference(MakeOp(Transpose{}), {x, Int64s(order)}));
  }
  EXPECT_TRUE(KernelMatchesReference(MakeOp(Transpose{}), {Filled(DataType::kInt8, {301, 403})}));
}

TEST_F(CopyTest, PlanesBecomePixels) {
  for (const DataType type : {DataType::kInt8, DataType::kFloat32}) {
    for (const int64_t length : {4, 15, 16, 17, 33, 64, 131}) {
      for (const int64_t planes : {2, 3}) {
        const OwnedTensor x = RandomTensor(random_, type, {2, planes, length}, -99, 99);
        EXPECT_TRUE(KernelMatchesReference(MakeOp(Transpose{}), {x, Int64s({0, 2, 1})}));
      }
    }
  }
}

TEST_F(CopyTest, SliceKernel) {
  for (int round = 0; round < kRounds; ++round) {
    const OwnedTensor x = AnyTensor();
    std::vector<int64_t> starts = Each(x.rank(), 0, 1);
    std::vector<int64_t> ends = Each(x.rank(), 2, 40);
    std::vector<int64_t> steps = Each(x.rank(), 1, 2);
    if (round % 3 == 0)
      std::tie(starts.back(), ends.back(), steps.back()) = std::tuple(-1, -99, -1);
    ASSERT_TRUE(KernelMatchesReference(MakeOp(Slice{}),
                                       {x, Int64s(starts), Int64s(ends), {}, Int64s(steps)}));
  }
}

TEST_F(CopyTest, PadKernel) {
  for (int round = 0; round < kRounds; ++round) {
    const OwnedTensor x = AnyTensor();
    std::vector<int64_t> pads = Each(2 * x.rank(), 0, round % 2 == 0 ? 1 : 9 / x.rank());
    if (x.shape()[0] > 1 && round % 7 == 0) pads[0] = -1;
    ASSERT_TRUE(KernelMatchesReference(MakeOp(Pad{static_cast<PadMode>(round % 5)}),
                                       {x, Int64s(pads), Filled(x.type(), {})}));
  }
}

TEST_F(CopyTest, PadKernelRepeatsAShortAxisManyTimes) {
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<int64_t> pads = {Between(0, 5), Between(-1, 300), Between(0, 5),
                                       Between(0, 300)};
    ASSERT_TRUE(KernelMatchesReference(MakeOp(Pad{static_cast<PadMode>(round % 5)}),
                                       {matrix_, Int64s(pads)}));
  }
}

TEST_F(CopyTest, ExpandAndTileKernels) {
  for (int round = 0; round < kRounds / 2; ++round) {
    const OwnedTensor x = AnyTensor();
    ASSERT_TRUE(KernelMatchesReference(MakeOp(Tile{}), {x, Int64s(Each(x.rank(), 1, 2))}));
    TensorShape narrow = x.shape();
    narrow[Between(0, x.rank() - 1)] = 1;
    ASSERT_TRUE(KernelMatchesReference(
        MakeOp(Expand{}),
        {Filled(x.type(), narrow), Int64s({x.shape().begin(), x.shape().end()})}));
  }
}

TEST_F(CopyTest, ConcatSplitAndGatherKernels) {
  for (int round = 0; round < kRounds; ++round) {
    const OwnedTensor x = AnyTensor();
    const int64_t axis = Between(0, x.rank() - 1);
    const int64_t size = x.shape()[axis];
    TensorShape other = x.shape();
    other[axis] = Between(0, 5);
    ASSERT_TRUE(KernelMatchesReference(MakeOp(Concat{axis}), {x, Filled(x.type(), other), x}));
    ASSERT_TRUE(
        KernelMatchesReference(MakeOp(Split{axis}), {x, Int64s({Between(0, size), -1})}, {}, 2));
    ASSERT_TRUE(
        KernelMatchesReference(MakeOp(Gather{axis}), {x, Int64s(Each(3, -size, size - 1))}));
  }
}

}  // namespace
}  // namespace tenon
