// The operators that read or write at positions which another tensor gives.
#include <cmath>

#include "gmock/gmock.h"
#include "runtime/ops/gather_elements.h"
#include "runtime/ops/grid_sample.h"
#include "runtime/ops/require.h"
#include "runtime/ops/roi_align.h"
#include "runtime/ops/scatter.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class IndexedTest : public testing::Test {
 protected:
  static std::vector<double> Result(const OpPtr& op, const std::vector<Operand>& operands) {
    return ToDoubles(RunReference(op, operands).value()[0]);
  }
  static std::string Refusal(const OpPtr& op, const std::vector<Operand>& operands) {
    return std::string(RunReference(op, operands).status().message());
  }
  static OwnedTensor Indices(TensorShape shape, const std::vector<int64_t>& values) {
    return TensorOfIntegers(DataType::kInt32, std::move(shape), values);
  }

  std::mt19937 random_{1};
  const OwnedTensor matrix_ = Floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const OwnedTensor image_ = Floats({1, 2, 2, 1}, {1, 2, 3, 4});
};

TEST_F(IndexedTest, GatherElementsKernelMatchesAlongEachAxis) {
  for (const DataType type : kAllDataTypes) {
    for (const DataType index_type : {DataType::kInt32, DataType::kInt64}) {
      for (int64_t axis = -1; axis < 2; ++axis) {
        EXPECT_TRUE(KernelMatchesReference(MakeOp(GatherElements{axis}),
                                           {RandomTensor(random_, type, {4, 5, 6}, 0, 100),
                                            RandomTensor(random_, index_type, {3, 5, 4}, -4, 3)}));
      }
    }
  }
}

TEST_F(IndexedTest, GatherElementsRefusesWhatLiesOutside) {
  const OpPtr op = MakeOp(GatherElements{1});
  EXPECT_THAT(Result(op, {matrix_, Indices({2, 1}, {-3, 2})}), ElementsAre(1, 6));
  EXPECT_THAT(Refusal(op, {matrix_, Indices({2, 1}, {0, 3})}), HasSubstr("out of range"));
  EXPECT_THAT(Refusal(op, {matrix_, Indices({3, 1}, {0, 0, 0})}), HasSubstr("do not fit"));
}

TEST_F(IndexedTest, ScatterCombinesRepeatedUpdatesInOrder) {
  const auto rows = [&](ScatterCombine combine) {
    return Result(MakeOp(Scatter{std::nullopt, combine}),
                  {matrix_, Indices({2, 1}, {1, -1}), Floats({2, 3}, {7, 0, 1, 2, 3, 9})});
  };
  EXPECT_THAT(rows(ScatterCombine::kReplace), ElementsAre(1, 2, 3, 2, 3, 9));
  EXPECT_THAT(rows(ScatterCombine::kAdd), ElementsAre(1, 2, 3, 13, 8, 16));
  EXPECT_THAT(rows(ScatterCombine::kMul), ElementsAre(1, 2, 3, 56, 0, 54));
  EXPECT_THAT(rows(ScatterCombine::kMin), ElementsAre(1, 2, 3, 2, 0, 1));
  EXPECT_THAT(rows(ScatterCombine::kMax), ElementsAre(1, 2, 3, 7, 5, 9));
}

TEST_F(IndexedTest, ScatterRefusesWhatLiesOutside) {
  const OwnedTensor one = Floats({1, 1}, {9});
  const OpPtr elements = MakeOp(Scatter{0});
  EXPECT_THAT(Result(elements, {matrix_, Indices({1, 1}, {1}), one}),
              ElementsAre(1, 2, 3, 9, 5, 6));
  EXPECT_THAT(Refusal(elements, {matrix_, Indices({1, 1}, {-3}), one}), HasSubstr("out of range"));
  EXPECT_THAT(Refusal(elements, {matrix_, Indices({1, 2}, {0, 0}), one}),
              HasSubstr("must be [1,2]"));
  const OpPtr slices = MakeOp(Scatter{});
  EXPECT_THAT(Refusal(slices, {matrix_, Indices({1, 1, 2}, {0, 3}), one}),
              HasSubstr("out of range"));
  EXPECT_THAT(Refusal(slices, {matrix_, Indices({1, 1, 3}, {0, 0, 0}), one}),
              HasSubstr("do not fit"));
}

TEST_F(IndexedTest, GridSampleTakesAnyCoordinate) {
  const OwnedTensor grid = Floats({1, 1, 4, 2}, {0, 0, 1e30, -1, -INFINITY, INFINITY, NAN, 0});
  const auto sampled = [&](GridPadding padding) {
    return Result(MakeOp(GridSample{.padding = padding}), {image_, grid});
  };
  EXPECT_THAT(sampled(GridPadding::kZeros), ElementsAre(2.5, 0, 0, testing::IsNan()));
  EXPECT_THAT(sampled(GridPadding::kBorder), ElementsAre(2.5, 2, 3, testing::IsNan()));
  for (const ResizeMode mode : {ResizeMode::kNearest, ResizeMode::kLinear, ResizeMode::kCubic}) {
    EXPECT_TRUE(
        KernelMatchesReference(MakeOp(GridSample{mode, GridPadding::kReflection}), {image_, grid}));
  }
}

TEST_F(IndexedTest, RoiAlignTakesNoLongerForAHugeBox) {
  const OpPtr op = MakeOp(RoiAlign{});
  const auto operands = [&](double reach, int64_t image) {
    return std::vector<Operand>{image_, Floats({1, 4}, {0, 0, reach, reach}), Int64s({image})};
  };
  EXPECT_THAT(Result(op, operands(2, 0)), ElementsAre(2.5));
  // The samples at 0, 1 and 2 along each axis meet the image.
  EXPECT_THAT(Result(op, operands(1 << 20, 0)), ElementsAre(std::ldexp(27, -40)));
  EXPECT_THAT(Refusal(op, operands(NAN, 0)), HasSubstr("not finite"));
  EXPECT_THAT(Refusal(op, operands(2, 1)), HasSubstr("out of range"));
}

TEST_F(IndexedTest, RequirePassesItsInputOnOrFails) {
  const OpPtr op = MakeOp(Require{Invalid("it does not hold")});
  const auto flag = [](bool value) { return TensorOfIntegers(DataType::kBool, {}, {value}); };
  EXPECT_THAT(Result(op, {image_, flag(true)}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Refusal(op, {image_, flag(false)}), HasSubstr("it does not hold"));
}

}  // namespace
}  // namespace tenon
