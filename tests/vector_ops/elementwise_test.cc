#include <cmath>
#include <numeric>

#include "runtime/ops/binary.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/lookup.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/select.h"
#include "runtime/ops/unary.h"
#include "tests/vector_ops/common.h"

namespace tenon {
namespace {

using ElementwiseTest = VectorOpTest;
using testing::HasSubstr;

constexpr int64_t kLargestInt64 = std::numeric_limits<int64_t>::max();

// Ties, both zeros, the edges of exp's range, and every size from tiny to huge.
OwnedTensor AwkwardFloats() {
  std::vector<double> values = {0,    -0.0, 0.5, -0.5, 1.5,  2.5,   0.49999997, 8388607.5,
                                88.7, 89,   -87, -100, kInf, -kInf, kNan,       1e-40};
  for (int i = -700; i <= 700; ++i) values.push_back(i / 64.0);
  for (int i = -120; i <= 126; i += 3)
    values.insert(values.end(), {std::ldexp(1.3, i), std::ldexp(-1.7, i)});
  return Floats(values);
}

TEST_F(ElementwiseTest, UnaryValues) {
  const Tolerance close = {.relative = 1e-5};
  const OwnedTensor x = Floats({-1, 2});
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kGelu}), {x}, Floats({-0.158655, 1.954500}), close));
  EXPECT_TRUE(
      Gives(MakeOp(Unary{UnaryKind::kGeluTanh}), {x}, Floats({-0.158808, 1.954598}), close));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kMish}), {x}, Floats({-0.303401, 1.943959}), close));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kHardSwish}), {x}, Floats({-1 / 3.0, 5 / 3.0}), close));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kElu, 2, 3}), {x}, Floats({-3.792723, 6}), close));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kCelu, 2}), {x}, Floats({-0.786939, 2}), close));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kClip, 1, 0}), {x}, Floats({0, 0})));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kRound}), {Floats({2.5, -3.5})}, Floats({2, -4})));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kIsInf, 0, 1}), {Floats({kInf, -kInf, kNan})},
                    Integers(DataType::kBool, {1, 0, 0})));
  EXPECT_TRUE(Gives(MakeOp(Unary{UnaryKind::kNeg}), {Int64s({kLargestInt64 - 1})},
                    Int64s({1 - kLargestInt64})));
}

TEST_F(ElementwiseTest, EveryFloatFunctionIsAccurateEverywhere) {
  using enum UnaryKind;
  const OwnedTensor x = AwkwardFloats();
  for (int i = 0; i <= static_cast<int>(kIsInf); ++i) {
    const auto kind = static_cast<UnaryKind>(i);
    if (kind == kNot) continue;
    // These four subtract, or round an argument of exp, so their error is small beside x instead.
    const bool absolute =
        kind == kGelu || kind == kGeluTanh || kind == kSwish || kind == kHardSigmoid;
    const OpPtr op = MakeOp(Unary{kind, 0.75, 1.5});
    EXPECT_TRUE(KernelMatchesReference(op, {x}, {absolute ? 1e-7 : 2e-36, 6e-7}))
        << op->traits().name;
  }
  for (const double exponent : {0.0, 1.0, 2.0, 3.0, -2.0, 5.0, 0.5, -0.5, -0.75, 2.2, 30.0}) {
    const bool by_logarithm = std::fmod(exponent, 0.5) != 0;
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Binary{BinaryKind::kPow}),
                                       {x, AsConstant(Floats({exponent}))},
                                       {1e-37, by_logarithm ? 2e-7 * 88 : 6e-7}))
        << exponent;
  }
}

TEST_F(ElementwiseTest, UnaryOnEveryTypeAndLength) {
  for (const int64_t n : kEdgeLengths) {
    for (const DataType type : kAllDataTypes) {
      const Unary op =
          type == DataType::kBool ? Unary{UnaryKind::kNot} : Unary{UnaryKind::kClip, -3, 100};
      EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {Random(type, {n})}));
    }
  }
}

TEST_F(ElementwiseTest, IntegerValues) {
  using enum BinaryKind;
  const std::vector<Operand> pairs = {Int64s({7, -7, 7, -kLargestInt64 - 1}),
                                      Int64s({2, 2, -2, -1})};
  EXPECT_TRUE(Gives(MakeOp(Binary{kDiv}), pairs, Int64s({3, -3, -3, -kLargestInt64 - 1})));
  EXPECT_TRUE(Gives(MakeOp(Binary{kFloorDiv}), pairs, Int64s({3, -4, -4, -kLargestInt64 - 1})));
  EXPECT_TRUE(Gives(MakeOp(Binary{kFloorMod}), pairs, Int64s({1, 1, -1, 0})));
  EXPECT_TRUE(Gives(MakeOp(Binary{kTruncMod}), pairs, Int64s({1, -1, 1, 0})));
  EXPECT_TRUE(Gives(MakeOp(Binary{kPow}), {Int64s({3, -1, 2}), Int64s({39, -3, -1})},
                    Int64s({4052555153018976267, -1, 0})));
  EXPECT_TRUE(Gives(MakeOp(Binary{kShiftRight}), {Int64s({-8, -8, 8}), Int64s({1, 64, 70})},
                    Int64s({-4, -1, 0})));
  const OwnedTensor huge = Integers(DataType::kUint64, {-2});
  EXPECT_TRUE(Gives(MakeOp(Binary{kMax}), {huge, Integers(DataType::kUint64, {5})}, huge));
}

TEST_F(ElementwiseTest, RefusesWhatItCannotCompute) {
  const OpPtr divide = MakeOp(Binary{BinaryKind::kDiv});
  EXPECT_THAT(ErrorOf(divide, {Int64s({1}), Int64s({0})}), HasSubstr("divided by zero"));
  const std::vector<Fact> facts = {Fact::OfConstant(Int64s({1})), Fact::OfConstant(Int64s({0}))};
  const std::vector<const Fact*> operands = {&facts[0], &facts[1]};
  EXPECT_FALSE(EvaluateConstants(*divide, operands, {facts.data(), 1}, Method::kFastest).ok());
  EXPECT_THAT(ErrorOf(divide, {Int64s({1}), Floats({1})}), HasSubstr("must be int64"));
  EXPECT_THAT(ErrorOf(divide, {Random({2}), Random({3})}), HasSubstr("do not broadcast"));
  EXPECT_THAT(ErrorOf(MakeOp(Binary{BinaryKind::kXor}), {Random({2}), Random({2})}),
              HasSubstr("cannot be float32"));
  EXPECT_THAT(ErrorOf(MakeOp(Quantize{}), {Random({2, 3}), Random({3})}), HasSubstr("shape [2]"));
  EXPECT_THAT(ErrorOf(MakeOp(Lookup{Random({255})}), {Random(DataType::kInt8, {2})}),
              HasSubstr("does not fit"));
}

TEST_F(ElementwiseTest, EveryBinaryKindOnEveryType) {
  for (int i = 0; i <= static_cast<int>(BinaryKind::kGreaterEqual); ++i) {
    const OpPtr op = MakeOp(Binary{static_cast<BinaryKind>(i)});
    int accepted = 0;
    for (const DataType type : kAllDataTypes) {
      std::vector<Operand> operands = {Random(type, {71}, -9, 9), Random(type, {71}, 1, 9)};
      if (type == DataType::kFloat32)
        operands = {RandomWithSpecials({71}), RandomWithSpecials({71})};
      if (!RunReference(op, operands).ok()) continue;
      ++accepted;
      EXPECT_TRUE(KernelMatchesReference(op, operands, {.relative = IsFloat(type) ? 3e-7 : 0}))
          << op->traits().name;
    }
    EXPECT_GE(accepted, 8) << op->traits().name;
  }
}

TEST_F(ElementwiseTest, Broadcasts) {
  const std::vector<std::pair<TensorShape, TensorShape>> cases = {
      {{}, {}},
      {{1, 1}, {1}},
      {{2500}, {}},
      {{700, 3}, {3}},
      {{700, 3}, {700, 1}},
      {{3, 1}, {1100}},
      {{2, 600}, {600}},
      {{2, 9, 130}, {2, 1, 130}},
      {{2, 1, 5, 1}, {3, 1, 7}},
      {{2, 3, 4, 5, 2}, {2, 1, 4, 1, 2}},
      {{70000}, {70000}},
      {{3, 6000, 4}, {3, 1, 4}}};
  const OpPtr op = MakeOp(Binary{BinaryKind::kSub, {-1, 6}});
  for (const auto& [a, b] : cases) {
    EXPECT_TRUE(KernelMatchesReference(op, {RandomWithSpecials(a), Random(b)}));
    if (NumElements(a) > 10000) continue;
    EXPECT_TRUE(KernelMatchesReference(op, {Random(b), Random(a)}));
    for (const DataType type : {DataType::kInt8, DataType::kInt64}) {
      EXPECT_TRUE(KernelMatchesReference(
          MakeOp(Select{}), {Random(DataType::kBool, b), Random(type, a), Random(type, {})}));
    }
  }
  EXPECT_TRUE(Gives(MakeOp(Select{}),
                    {Integers(DataType::kBool, {1, 0}), Floats({2, 1}, {1, 2}), Floats({9})},
                    Floats({2, 2}, {1, 9, 2, 9})));
}

TEST_F(ElementwiseTest, QuantisedArithmetic) {
  using enum DataType;
  const Binary add = {
      BinaryKind::kAdd, {.low = 0}, {{{kInt8, 0.5F, 1}, {kInt8, 2, -1}, {kInt8, 0.25F, -100}}}};
  EXPECT_TRUE(Gives(MakeOp(add), {Integers(kInt8, {3, -9, 127}), Integers(kInt8, {0})},
                    Integers(kInt8, {-88, -100, 127})));
  for (const BinaryKind kind : {BinaryKind::kAdd, BinaryKind::kSub, BinaryKind::kMul}) {
    for (const DataType type : {kInt8, kInt16}) {
      for (const float scale : {0.0005F, 0.004F, 0.043F, 0.7F, 300.0F}) {
        const OpPtr op = MakeOp(Binary{kind,
                                       {-2, 900},
                                       {{{type, 0.02F, -128},
                                         {type, 0.05F, 7},
                                         {type, scale, 127 - 30 * static_cast<int>(kind)}}}});
        for (const int64_t n : {15, 711}) {
          EXPECT_TRUE(KernelMatchesReference(
              op, {Random(type, {2, n}, -200, 200), Random(type, {n}, -200, 200)}, kOneCode));
        }
      }
    }
  }
}

TEST_F(ElementwiseTest, CastsEveryPair) {
  EXPECT_TRUE(Gives(MakeOp(Cast{DataType::kInt8}), {Floats({-1.9, 300, kNan})},
                    Integers(DataType::kInt8, {-1, 127, 0})));
  for (const DataType from : kAllDataTypes) {
    for (const DataType to : kAllDataTypes) {
      const OwnedTensor x = from == DataType::kFloat32 ? AwkwardFloats() : Random(from, {263});
      EXPECT_TRUE(KernelMatchesReference(MakeOp(Cast{to}), {x})) << DataTypeName(from);
    }
  }
  const OwnedTensor halves = OwnedTensor::Allocate({{1 << 16}, DataType::kFloat16}).value();
  for (int i = 0; i < 1 << 16; ++i) halves.mutable_values<Float16>()[i].bits = i;
  EXPECT_TRUE(KernelMatchesReference(MakeOp(Cast{DataType::kFloat32}), {halves}));
}

TEST_F(ElementwiseTest, LooksUpEveryIndex) {
  using enum DataType;
  std::vector<int64_t> bytes(256 + 5);
  std::iota(bytes.begin(), bytes.end(), 0);
  for (const DataType type : {kInt8, kFloat32}) {
    const OwnedTensor table = Random(type, {256});
    const OwnedTensor all = Integers(kInt8, {bytes.begin(), bytes.begin() + 256});
    EXPECT_TRUE(Gives(MakeOp(Lookup{table}), {all}, table));
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Lookup{table}), {Integers(kUint8, bytes)}));
  }
  EXPECT_TRUE(
      KernelMatchesReference(MakeOp(Lookup{Random(kInt16, {65536})}), {Random(kInt16, {99})}));
  EXPECT_TRUE(Gives(MakeOp(FlipSign{}), {Integers(kUint8, {0, 200})}, Integers(kInt8, {-128, 72})));
  EXPECT_TRUE(KernelMatchesReference(MakeOp(FlipSign{}), {Integers(kInt8, bytes)}));
}

TEST_F(ElementwiseTest, QuantizesExactlyEvenAtTies) {
  using enum DataType;
  EXPECT_TRUE(Gives(MakeOp(Quantize{kUint8}),
                    {Floats({1, 3, -1000, kInf, kNan}), Floats({2}), Integers(kUint8, {7})},
                    Integers(kUint8, {7, 9, 0, 255, 7})));
  for (const DataType type : {kInt8, kUint8, kInt16, kUint16, kInt32}) {
    for (const float scale : {0.0078125F, 0.0235294F, 0.1F, 1.99999988F, 1e-30F, -3.0F, 0.0F}) {
      std::vector<double> ties;
      for (int code = -270; code <= 270; ++code) ties.push_back((code + 0.5) * scale);
      const OwnedTensor zero_point = Random(type, {});
      for (const OwnedTensor& x : {Floats(ties), AwkwardFloats()}) {
        EXPECT_TRUE(
            KernelMatchesReference(MakeOp(Quantize{type}), {x, Floats({scale}), zero_point}))
            << scale;
      }
      EXPECT_TRUE(KernelMatchesReference(MakeOp(Dequantize{}),
                                         {Random(type, {71}), Floats({scale}), zero_point}));
    }
  }
}

TEST_F(ElementwiseTest, ScalesByAxisAndByBlock) {
  using enum DataType;
  const OwnedTensor codes = TensorOfIntegers(kInt8, {2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(Gives(MakeOp(Dequantize{{0}}), {codes, Floats({2, 10}), Integers(kInt8, {1, 0})},
                    Floats({2, 3}, {0, 2, 4, 40, 50, 60})));
  EXPECT_TRUE(Gives(MakeOp(Dequantize{{1, 2}}), {codes, Floats({2, 2}, {1, 2, 3, 4})},
                    Floats({2, 3}, {1, 2, 6, 12, 15, 24})));
  for (const int axis : {0, 1, -1}) {
    const OwnedTensor x = Random({7, 7, 7});
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Quantize{kInt8, {axis}}),
                                       {x, Random(kFloat32, {7}, 0.01, 1), Random(kInt8, {7})}));
    TensorShape blocks = x.shape();
    blocks[(axis + 3) % 3] = 3;
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Quantize{kInt16, {axis, 3}}),
                                       {x, Random(blocks), Random(kInt16, blocks)}));
  }
}

TEST_F(ElementwiseTest, QuantizesDynamically) {
  const OpPtr op = MakeOp(DynamicQuantize{});
  const auto outputs = RunReference(op, {Floats({-102, 408, 3})}, 3).value();
  EXPECT_THAT(ToDoubles(outputs[0]), testing::ElementsAre(0, 255, 53));
  EXPECT_THAT(ToDoubles(outputs[1]), testing::ElementsAre(2));
  EXPECT_THAT(ToDoubles(outputs[2]), testing::ElementsAre(51));
  for (const OwnedTensor& x : {Random({3}), Random({30001}), Floats({0, 0}), Floats({kNan, 1, -2}),
                               Random({0}), RandomWithSpecials({71})}) {
    EXPECT_TRUE(KernelMatchesReference(op, {x}, {}, 3));
  }
}

TEST_F(ElementwiseTest, FollowsShapeArithmetic) {
  const Dim batch = Dim::Of(1);
  const Fact shape = {.type = DataType::kInt64, .shape = {2}, .elements = Dims{batch * 4, -1}};
  const auto constant = [](int64_t value) { return Fact::OfConstant(Int64s({value})); };
  EXPECT_EQ(InferOne(MakeOp(Binary{BinaryKind::kDiv}), {shape, constant(2)}).elements,
            (Dims{batch * 2, 0}));
  const Fact open = InferOne(MakeOp(Binary{BinaryKind::kEqual}), {shape, constant(-1)});
  EXPECT_THAT(open.Integers().value(), testing::ElementsAre(0, 1));
  EXPECT_FALSE(InferOne(MakeOp(Binary{BinaryKind::kEqual}), {shape, constant(0)}).constant);
  const Fact filled = InferOne(MakeOp(Select{}), {open, constant(3), shape});
  EXPECT_EQ(InferOne(MakeOp(Cast{DataType::kInt32}), {filled}).elements, (Dims{batch * 4, 3}));
  EXPECT_FALSE(InferOne(MakeOp(Cast{DataType::kInt8}), {filled}).elements);
  EXPECT_EQ(InferOne(MakeOp(Reduce{ReduceKind::kProduct}), {filled}).elements, Dims{batch * 12});
}

}  // namespace
}  // namespace tenon
