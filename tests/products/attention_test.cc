#include "runtime/ops/attention.h"

#include <cmath>

#include "tests/support/op_testing.h"

namespace tenon {
namespace {

TEST(AttentionTest, MatchesItsPartsAtAnyShape) {
  std::mt19937 random(4);
  const auto pick = [&](std::vector<int64_t> choices) {
    return choices[random() % choices.size()];
  };
  const auto matrices = [&](int64_t rows, int64_t columns) {
    TensorShape shape = {pick({1, 2}), pick({1, 3}), rows, columns};
    shape.erase(shape.begin(), shape.begin() + pick({0, 0, 1, 2}));
    return RandomTensor(random, DataType::kFloat32, shape);
  };
  for (int round = 0; round < 40; ++round) {
    const int64_t length = round == 0 ? 1100 : pick({1, 2, 3, 16, 17, 70});
    const int64_t rows = round == 0 ? 53 : pick({1, 5, 13});
    const int64_t depth = pick({1, 8, 19});
    const Attention op = {.transpose_keys = round % 2 == 0, .drops_nan_rows = round % 3 == 0};
    std::vector<Operand> operands = {
        matrices(rows, depth),
        op.transpose_keys ? matrices(length, depth) : matrices(depth, length),
        matrices(length, pick({1, 8, 33}))};
    if (round % 4 < 3) {
      const OwnedTensor mask = matrices(pick({1, rows}), length);
      std::fill_n(mask.mutable_values<float>().begin(), pick({0, 1, length}), -INFINITY);
      operands.emplace_back(mask);
    }
    EXPECT_TRUE(KernelMatchesReference(MakeOp(op), operands, {.absolute = 1e-5})) << round;
  }
}

}  // namespace
}  // namespace tenon
