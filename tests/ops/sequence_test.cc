// Recurrent layers, and the operators that scan, rank and select.
#include <cmath>

#include "gmock/gmock.h"
#include "runtime/ops/cumsum.h"
#include "runtime/ops/detection_post_process.h"
#include "runtime/ops/gather_nd.h"
#include "runtime/ops/non_max_suppression.h"
#include "runtime/ops/non_zero.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/top_k.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {
namespace {

constexpr Tolerance kSequenceTolerance = {.absolute = 2e-5, .relative = 2e-5};

OwnedTensor Indices(TensorShape shape, const std::vector<int64_t>& values) {
  return TensorOfIntegers(DataType::kInt64, std::move(shape), values);
}

std::string RefusalOf(const OpPtr& op, const std::vector<Operand>& operands, int outputs = 1) {
  return std::string(RunReference(op, operands, outputs).status().message());
}

TEST(Recurrent, SumsEachRowOverItsOwnLengthInBothDirections) {
  const OpPtr op = MakeOp(Recurrent{.cell = RecurrentCell::kSimple,
                                    .direction = RecurrentDirection::kBoth,
                                    .batch_first = true,
                                    .activations = {{}, {}}});
  const OwnedTensor ones = Floats({2, 1, 1}, {1, 1});
  std::vector<Operand> operands = {Floats({2, 3, 1}, {1, 2, 4, 10, 20, 40}),
                                   ones,
                                   ones,
                                   {},
                                   TensorOfIntegers(DataType::kInt32, {2}, {3, 2})};
  const auto outputs = RunReference(op, operands, 2).value();
  EXPECT_TRUE(Matches(outputs[0], Floats({2, 3, 2, 1}, {1, 7, 3, 6, 7, 4, 10, 30, 30, 20, 0, 0})));
  EXPECT_TRUE(Matches(outputs[1], Floats({2, 2, 1}, {7, 7, 30, 30})));
  operands[4] = TensorOfIntegers(DataType::kInt32, {2}, {3, 4});
  EXPECT_THAT(RefusalOf(op, operands), testing::HasSubstr("sequence length"));
}

TEST(Recurrent, AnLstmStepFollowsItsEquations) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const double cell = sigmoid(0.3 + 0.9 * 2) * 2 + sigmoid(0.1 + 0.7 * 2) * std::tanh(0.4);
  const double hidden = sigmoid(0.2 + 0.8 * cell) * std::tanh(cell);
  const std::vector<Operand> operands = {Floats({1, 1, 1}, {1}),
                                         Floats({1, 4, 1}, {0.1, 0.2, 0.3, 0.4}),
                                         Floats({1, 4, 1}, {5, 5, 5, 5}),
                                         {},
                                         {},
                                         {},
                                         Floats({1, 1, 1}, {2}),
                                         Floats({1, 3}, {0.7, 0.8, 0.9})};
  const auto outputs = RunReference(MakeOp(Recurrent{}), operands, 3).value();
  EXPECT_TRUE(Matches(outputs[1], Floats({1, 1, 1}, {hidden}), kSequenceTolerance));
  EXPECT_TRUE(Matches(outputs[2], Floats({1, 1, 1}, {cell}), kSequenceTolerance));
}

TEST(Recurrent, KernelsMatchTheReference) {
  std::mt19937 random(1);
  const auto below = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    const Recurrent form = {.cell = static_cast<RecurrentCell>(round % 3),
                            .direction = static_cast<RecurrentDirection>(below(3)),
                            .batch_first = below(2) == 0,
                            .clip = below(4) == 0 ? 0.5F : INFINITY,
                            .couple_input_forget = below(4) == 0,
                            .linear_before_reset = below(2) == 0};
    const bool is_lstm = form.cell == RecurrentCell::kLstm;
    const int64_t directions = form.direction == RecurrentDirection::kBoth ? 2 : 1;
    const int64_t steps = below(5);
    const int64_t rows = 1 + below(4);
    const int64_t depth = 1 + below(20);
    const int64_t units = 1 + below(20);
    const int64_t gates = units * (is_lstm ? 4 : form.cell == RecurrentCell::kGru ? 3 : 1);
    const auto tensor = [&](TensorShape shape) {
      return RandomTensor(random, DataType::kFloat32, std::move(shape), -0.5, 0.5);
    };
    const auto weights = [&](TensorShape shape) {
      return below(4) == 0 ? Operand(tensor(std::move(shape))) : AsConstant(tensor(shape));
    };
    const auto by_row = [&](int64_t other, int64_t size) {
      return tensor(form.batch_first ? TensorShape{rows, other, size}
                                     : TensorShape{other, rows, size});
    };
    const auto at_times = [&](const Operand& operand) {
      return below(2) == 0 ? operand : Operand();
    };
    const std::vector<Operand> operands = {
        by_row(steps, depth),
        weights({directions, gates, depth}),
        weights({directions, gates, units}),
        at_times(weights({directions, 2 * gates})),
        at_times(RandomTensor(random, DataType::kInt32, {rows}, 0, steps)),
        at_times(by_row(directions, units)),
        is_lstm ? at_times(by_row(directions, units)) : Operand(),
        is_lstm ? at_times(weights({directions, 3 * units})) : Operand()};
    EXPECT_TRUE(
        KernelMatchesReference(MakeOp(form), operands, kSequenceTolerance, is_lstm ? 3 : 2));
  }
}

TEST(Recurrent, QuantisedKernelsMatchTheReference) {
  std::mt19937 random(2);
  for (const std::optional<Affine> codes :
       {std::optional<Affine>(), std::optional(Affine{.scale = 0.01F, .zero_point = -7})}) {
    Recurrent form;
    form.lstm.input = form.lstm.recurrent = {std::vector(36, 0.003F), codes};
    form.lstm.projection = {std::vector(5, 0.004F), codes};
    const auto weights = [&](TensorShape shape) {
      return AsConstant(RandomTensor(random, DataType::kInt8, std::move(shape), -127, 127));
    };
    std::vector<Operand> operands = {RandomTensor(random, DataType::kFloat32, {4, 2, 11}),
                                     weights({1, 36, 11}), weights({1, 36, 5}),
                                     AsConstant(RandomTensor(random, DataType::kFloat32, {1, 72}))};
    operands.resize(8);
    operands.push_back(weights({5, 9}));
    EXPECT_TRUE(KernelMatchesReference(MakeOp(form), operands, kSequenceTolerance, 3));
  }
}

TEST(Recurrent, RefusesOperandsThatDoNotFit) {
  const OwnedTensor one = Floats({1, 1, 1}, {1});
  EXPECT_THAT(RefusalOf(MakeOp(Recurrent{}), {one, one, one}),
              testing::HasSubstr("the input weights must be [1,4,1]"));
  EXPECT_THAT(RefusalOf(MakeOp(Recurrent{.cell = RecurrentCell::kSimple}), {one, one, one}, 3),
              testing::HasSubstr("only an LSTM"));
}

TEST(TopK, KeepsTheOrderOfTiesAndRanksNanHighest) {
  const std::vector<Operand> operands = {Floats({6}, {-0.0, 2, NAN, 0, 2, -1}), Int64s({5})};
  EXPECT_TRUE(Matches(RunReference(MakeOp(TopK{}), operands, 2)->at(1), Int64s({2, 1, 4, 0, 3})));
  const OpPtr smallest = MakeOp(TopK{.largest = false});
  EXPECT_TRUE(Matches(RunReference(smallest, operands, 2)->at(1), Int64s({5, 0, 3, 1, 4})));
  EXPECT_TRUE(KernelMatchesReference(MakeOp(TopK{}), operands, {}, 2));
  EXPECT_THAT(RefusalOf(smallest, {operands[0], Int64s({7})}), testing::HasSubstr("out of range"));
}

TEST(TopK, KernelsMatchTheReference) {
  std::mt19937 random(3);
  for (const DataType type :
       {DataType::kFloat32, DataType::kInt8, DataType::kUint8, DataType::kInt32}) {
    for (const int64_t k : {1, 3, 40, 70}) {
      const TopK top = {1, k != 3, k == 40 ? DataType::kInt32 : DataType::kInt64};
      EXPECT_TRUE(KernelMatchesReference(
          MakeOp(top), {RandomTensor(random, type, {2, 70, 3}, -20, 20), Int64s({k})}, {}, 2));
    }
  }
}

TEST(CumSum, SumsInEitherDirectionWithOrWithoutEachElement) {
  std::mt19937 random(4);
  const std::vector<std::pair<CumSum, std::vector<double>>> cases = {{{false, false}, {1, 3, 7}},
                                                                     {{true, false}, {0, 1, 3}},
                                                                     {{false, true}, {7, 6, 4}},
                                                                     {{true, true}, {6, 4, 0}}};
  for (const auto& [form, sums] : cases) {
    EXPECT_TRUE(Matches(RunReference(MakeOp(form), {Floats({3}, {1, 2, 4}), Int64s({0})})->at(0),
                        Floats({3}, sums)));
    for (const DataType type : {DataType::kFloat32, DataType::kInt32, DataType::kInt64}) {
      EXPECT_TRUE(KernelMatchesReference(
          MakeOp(form), {RandomTensor(random, type, {2, 9, 5}, -9, 9), Int64s({-2})},
          kSequenceTolerance));
    }
  }
}

TEST(GatherNd, PairsBatchesAndChecksIndices) {
  const std::vector<Operand> operands = {Floats({2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7}),
                                         Indices({2, 1}, {-1, 0})};
  const OpPtr paired = MakeOp(GatherNd{.batch_dims = 1});
  EXPECT_TRUE(Matches(RunReference(paired, operands)->at(0), Floats({2, 2}, {2, 3, 4, 5})));
  EXPECT_TRUE(KernelMatchesReference(paired, operands));
  EXPECT_THAT(RefusalOf(MakeOp(GatherNd{.negative_from_end = false}), operands),
              testing::HasSubstr("out of range"));
  EXPECT_THAT(RefusalOf(paired, {operands[0], Indices({2, 3}, {0, 0, 0, 0, 0, 0})}),
              testing::HasSubstr("do not fit"));
}

TEST(NonZero, ListsIndicesByAxis) {
  const OpPtr op = MakeOp(NonZero{});
  EXPECT_TRUE(Matches(RunReference(op, {Floats({2, 3}, {0, NAN, -0.0, 2, 0, -1})})->at(0),
                      Indices({2, 3}, {0, 1, 1, 1, 0, 2})));
  EXPECT_TRUE(Matches(RunReference(op, {Floats({2}, {0, 0})})->at(0), Indices({1, 0}, {})));
}

TEST(NonMaxSuppression, KeepsTheBestOfOverlappingBoxesInEachClass) {
  const std::vector<Operand> operands = {
      Floats({1, 3, 4}, {0, 0, 1, 1, 1, 1.1, 0, 0.1, 5, 5, 6, 6}),
      Floats({1, 2, 3}, {0.8, 0.9, 0.3, 0.7, NAN, 0.1}), Int64s({9}), Floats({1}, {0.5}),
      Floats({1}, {0.2})};
  EXPECT_TRUE(Matches(RunReference(MakeOp(NonMaxSuppression{}), operands)->at(0),
                      Indices({3, 3}, {0, 0, 1, 0, 0, 2, 0, 1, 0})));
}

TEST(DetectionPostProcess, DecodesSuppressesAndZeroesUnusedRows) {
  const std::vector<Operand> operands = {
      Floats({1, 3, 4}, {0, 0, 0, 0, 0, 0.1, 0, 0, 4, 0, 0, 0}),
      Floats({1, 3, 3}, {1, 0.9, 0.1, 1, NAN, 0.8, 1, 0.2, 0.5}),
      AsConstant(Floats({3, 4}, {1, 1, 2, 2, 1, 1, 2, 2, 1, 1, 2, 2}))};
  DetectionPostProcess form = {.classes = 2, .max_detections = 3, .score_threshold = 0.3F};
  const auto best = RunReference(MakeOp(form), operands, 4).value();
  EXPECT_TRUE(Matches(best[0], Floats({1, 3, 4}, {0, 0, 2, 2, 8, 0, 10, 2, 0, 0, 0, 0})));
  EXPECT_TRUE(Matches(best[1], Floats({1, 3}, {0, 1, 0})));
  EXPECT_TRUE(Matches(best[3], Floats({1}, {2})));
  EXPECT_TRUE(KernelMatchesReference(MakeOp(form), operands, {}, 4));
  form.per_class = true;
  EXPECT_TRUE(
      Matches(RunReference(MakeOp(form), operands, 4)->at(2), Floats({1, 3}, {0.9, 0.8, 0.5})));
  EXPECT_TRUE(KernelMatchesReference(MakeOp(form), operands, {}, 4));
}

}  // namespace
}  // namespace tenon
