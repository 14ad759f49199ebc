// The operators that work along axes: reductions, softmax, normalisation, pooling and resizing.
#include <numeric>

#include "runtime/ops/arg_reduce.h"
#include "runtime/ops/local_response_norm.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/softmax.h"
#include "tests/vector_ops/common.h"

namespace tenon {
namespace {

using AxesTest = VectorOpTest;
using enum DataType;

// For a result near 1 that is made by a few float32 operations on values up to 4.
constexpr Tolerance kFewRoundings = {2e-6, 2e-6};

Requantization CodesOf(DataType type, float output_scale) {
  return {{type, 0.05F, -7}, {type, output_scale, 12}};
}

TEST_F(AxesTest, ReduceValues) {
  using enum ReduceKind;
  const OwnedTensor x = Floats({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(Gives(MakeOp(Reduce{kSum}), {x}, Floats({}, {21})));
  EXPECT_TRUE(
      Gives(MakeOp(Reduce{kMean, true}), {x, Int64s({0, -2})}, Floats({1, 3}, {2.5, 3.5, 4.5})));
  EXPECT_TRUE(Gives(MakeOp(Reduce{kProduct}), {x, Int64s({1})}, Floats({6, 120})));
  EXPECT_TRUE(Gives(MakeOp(Reduce{kMax}), {x, Int64s({})}, x));
  EXPECT_TRUE(Gives(MakeOp(Reduce{kMean}), {Int64s({-3, -4})}, TensorOfIntegers(kInt64, {}, {-3})));
  EXPECT_THAT(ErrorOf(MakeOp(Reduce{}), {x, Int64s({2})}), testing::HasSubstr("no axis 2"));
}

TEST_F(AxesTest, ReducingNothingGivesTheIdentity) {
  using enum ReduceKind;
  const auto gives = [&](ReduceKind kind, DataType type, double value) {
    return Gives(MakeOp(Reduce{kind}), {Random(type, {1, 0}), Int64s({1})},
                 TensorOfDoubles(type, {1}, {value}));
  };
  EXPECT_TRUE(gives(kSum, kFloat32, 0));
  EXPECT_TRUE(gives(kMean, kFloat32, kNan));
  EXPECT_TRUE(gives(kProduct, kFloat32, 1));
  EXPECT_TRUE(gives(kMax, kFloat32, -kInf));
  EXPECT_TRUE(gives(kMin, kInt8, 127));
  EXPECT_TRUE(gives(kMin, kBool, 1));
  EXPECT_TRUE(gives(kMax, kBool, 0));
}

TEST_F(AxesTest, ReducesEverySetOfAxes) {
  using enum ReduceKind;
  for (const TensorShape& shape : {TensorShape{2, 3, 1, 2, 19}, {2, 261, 3}, {3, 275}, {4200}}) {
    for (int mask = 0; mask < 1 << shape.size(); ++mask) {
      std::vector<int64_t> list;
      double terms = 1;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if ((mask >> axis & 1) == 0) continue;
        list.push_back(axis);
        terms *= shape[axis];
      }
      const auto check = [&](const Reduce& op, const OwnedTensor& x, Tolerance tolerance) {
        EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {x, Int64s(list)}, tolerance))
            << x.info().ToString() << " kind " << static_cast<int>(op.kind) << " mask " << mask;
      };
      check({kSum}, Random(shape), {4e-7 * terms});
      check({kMean}, Random(shape), kFewRoundings);
      check({kProduct}, Random(kFloat32, shape, 0.9, 1.1), {0, 1e-7 * terms});
      check({mask % 3 == 0 ? kMin : kMax}, RandomWithSpecials(shape), {});
      check({kMean, false, CodesOf(kInt8, 0.02F)}, Random(kInt8, shape), kOneCode);
      check({kSum, false, CodesOf(kInt16, 0.9F)}, Random(kInt16, shape), kOneCode);
      check({static_cast<ReduceKind>(mask % 5)}, Random(mask % 2 == 0 ? kUint8 : kInt32, shape),
            {});
      check({kMin}, Random(kBool, shape), {});
    }
  }
}

TEST_F(AxesTest, FindsExtremes) {
  const OwnedTensor x = Floats({2, 3}, {5, 1, 5, -0.0, 0, kNan});
  EXPECT_TRUE(Gives(MakeOp(ArgReduce{.axis = 1}), {x}, Int64s({0, 2})));
  EXPECT_TRUE(Gives(MakeOp(ArgReduce{.axis = 1, .last_of_ties = true}), {x}, Int64s({2, 2})));
  EXPECT_TRUE(Gives(MakeOp(ArgReduce{.largest = false}), {x}, Int64s({1, 1, 1})));
  EXPECT_TRUE(Gives(MakeOp(ArgReduce{}), {Floats({2, 1}, {-0.0, 0})}, Int64s({0})));
  for (const DataType type : {kBool, kInt8, kUint8, kInt16, kInt32, kFloat32}) {
    for (const int64_t n : {1, 5, 16, 21, 256, 259}) {
      for (int mode = 0; mode < 8; ++mode) {
        const ArgReduce op = {(mode & 1) != 0, mode / 4, false, (mode & 2) != 0,
                              n % 2 == 0 ? kInt32 : kInt64};
        const OwnedTensor values =
            IsFloat(type) ? RandomWithSpecials({6, n}) : Random(type, {6, n}, -140, 140);
        EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {values}))
            << values.info().ToString() << mode;
      }
    }
  }
}

TEST_F(AxesTest, Softmax) {
  const OwnedTensor x = Floats({1000, 1001, -kInf});
  EXPECT_TRUE(Gives(MakeOp(Softmax{}), {x}, Floats({0.268941, 0.731059, 0}), kFewRoundings));
  EXPECT_TRUE(Gives(MakeOp(Softmax{0, 2, true}), {x}, Floats({-2.126928, -0.126928, -kInf}),
                    kFewRoundings));
  EXPECT_TRUE(Gives(MakeOp(Softmax{0, 0.7F}), {Floats({-3e38, -3e38})}, Floats({0.5, 0.5})));
  for (const int64_t n : kEdgeLengths) {
    for (const int axis : {1, 2}) {
      for (const Softmax op : {Softmax{axis}, Softmax{axis, -0.5F}, Softmax{axis, 3, true}}) {
        EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {RandomWithSpecials({3, 4, n})},
                                           {op.logarithm ? 1e-6 : 0, 2e-6}));
      }
    }
  }
  EXPECT_TRUE(KernelMatchesReference(MakeOp(Softmax{0}), {Random({50, 600})}, {0, 2e-6}));
  EXPECT_TRUE(KernelMatchesReference(MakeOp(Softmax{1}), {Random({600, 50})}, {0, 2e-6}));
  EXPECT_TRUE(
      KernelMatchesReference(MakeOp(Softmax{1}), {RandomWithSpecials({333, 2})}, {0, 2e-6}));
}

TEST_F(AxesTest, Normalizes) {
  EXPECT_TRUE(Gives(MakeOp(Normalize{-1, 0}), {Floats({10001, 10003}), Floats({2, 3}), Floats({1})},
                    Floats({-1, 4})));
  EXPECT_TRUE(
      Gives(MakeOp(Normalize{-1, 0, false}), {Floats({1, 7})}, Floats({0.2, 1.4}), kFewRoundings));
  for (const int64_t n : kEdgeLengths) {
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Normalize{}),
                                       {RandomWithSpecials({6, n}), Random({n}), Random({n})},
                                       kFewRoundings));
  }
  const std::vector<TensorShape> shapes = {{},           {4, 5},       {5},      {3, 1, 1},
                                           {2, 3, 1, 1}, {2, 1, 1, 1}, {3, 4, 1}};
  for (const TensorShape& scale : shapes) {
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Normalize{2}),
                                       {Random({2, 3, 4, 5}), {}, Random(scale)}, kFewRoundings));
    for (const TensorShape& bias : shapes) {
      EXPECT_TRUE(KernelMatchesReference(MakeOp(Normalize{2}),
                                         {Random({2, 3, 4, 5}), Random(scale), Random(bias)},
                                         kFewRoundings));
    }
  }
  EXPECT_TRUE(KernelMatchesReference(MakeOp(Normalize{}), {Random({12, 5000})}, kFewRoundings));
  EXPECT_TRUE(KernelMatchesReference(MakeOp(Normalize{}), {Random({900, 19}), Random({900, 1})},
                                     kFewRoundings));
}

TEST_F(AxesTest, NormalizesLocalResponses) {
  EXPECT_TRUE(Gives(MakeOp(LocalResponseNorm{0, 1, 0, 1, 0.5F}), {Floats({3, 4})}, Floats({0.6, 1}),
                    kFewRoundings));
  for (const int64_t n : {1, 7, 270}) {
    for (const LocalResponseNorm op :
         {LocalResponseNorm{2, 2, 2, 0.1F, 0.75F}, LocalResponseNorm{1 << 30, 0, 1, 1e-4F, 9}}) {
      EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {Random({3, n})}, kFewRoundings));
    }
  }
}

TEST_F(AxesTest, PoolValues) {
  const OwnedTensor x = Floats({1, 4, 1}, {1, 2, 3, 6});
  Pool op = {PoolKind::kAverage,
             {3},
             {.strides = {2}, .pads_before = {1}, .pads_after = {1}, .ceil_mode = true}};
  EXPECT_TRUE(Gives(MakeOp(op), {x}, Floats({1, 3, 1}, {1.5, 11 / 3.0, 6}), kFewRoundings));
  op.count_padding = true;  // The last window hangs over the padding, and that cell does not count.
  EXPECT_TRUE(Gives(MakeOp(op), {x}, Floats({1, 3, 1}, {1, 11 / 3.0, 3}), kFewRoundings));

  op.window.pads_after = {1 << 30};
  op.window.ceil_mode = false;
  EXPECT_THAT(ErrorOf(MakeOp(op), {x}), testing::HasSubstr("padding can lengthen"));

  const OwnedTensor image = Floats({1, 2, 2, 2}, {0, 0, 9, 0, 0, 8, 9, 0});
  Pool max = {PoolKind::kMax, {2, 2}};
  EXPECT_THAT(ToDoubles(RunReference(MakeOp(max), {image}, 2).value()[1]),
              testing::ElementsAre(1, 6));
  max.column_major_positions = true;
  EXPECT_THAT(ToDoubles(RunReference(MakeOp(max), {image}, 2).value()[1]),
              testing::ElementsAre(2, 5));
}

TEST_F(AxesTest, PoolsRandomWindows) {
  const auto pick = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  };
  std::vector<std::pair<Pool, TensorShape>> cases = {{{.kernel = {17, 17}}, {1, 17, 17, 9}},
                                                     {{.kernel = {2}}, {1, 3, 2100}},
                                                     {{.kernel = {2, 2}}, {2, 4, 9, 5}},
                                                     {{.kernel = {3, 3}}, {1, 12, 40, 64}}};
  for (int round = 0; round < 30; ++round) {
    Pool op = {.window = {.ceil_mode = round % 2 == 0}, .count_padding = round % 4 < 2};
    TensorShape shape = {pick(1, 2)};
    for (int axis = 0; axis <= round % 3; ++axis) {
      op.kernel.push_back(pick(1, 3));
      op.window.strides.push_back(pick(1, 3));
      op.window.dilations.push_back(pick(1, 2));
      op.window.pads_before.push_back(pick(0, 2));
      op.window.pads_after.push_back(pick(0, 2));
      shape.push_back(pick(5, 6));
    }
    shape.push_back(kEdgeLengths[round % (round % 3 == 2 ? 4 : kEdgeLengths.size())]);
    cases.emplace_back(op, shape);
  }
  for (auto& [op, shape] : cases) {
    const DataType codes = std::array{kInt8, kUint8, kInt16}[pick(0, 2)];
    for (const int outputs : {1, 2}) {
      EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {RandomWithSpecials(shape)}, {}, outputs));
      EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {Random(codes, shape)}, {}, outputs));
    }
    op.kind = PoolKind::kAverage;
    EXPECT_TRUE(KernelMatchesReference(MakeOp(op), {Random(shape)}, kFewRoundings));
    op.quantization = CodesOf(codes == kInt16 ? kInt16 : kInt8, 0.04F);
    EXPECT_TRUE(
        KernelMatchesReference(MakeOp(op), {Random(op.quantization->input.type, shape)}, kOneCode));
  }
}

TEST_F(AxesTest, ResizeValues) {
  using enum ResizeCoordinates;
  const OwnedTensor x = Floats({0, 4, 8, 20});
  const auto gives = [&](const Resize& op, const std::vector<double>& expected,
                         const Operand& region = {}) {
    return Gives(MakeOp(op), {x, region, {}, Int64s({std::ssize(expected)})}, Floats(expected),
                 kFewRoundings);
  };
  EXPECT_TRUE(gives({}, {0, 8}));
  EXPECT_TRUE(gives({.rounding = ResizeRounding::kPreferCeil}, {4, 20}));
  EXPECT_TRUE(gives({ResizeMode::kLinear}, {0, 1, 3, 5, 7, 11, 17, 20}));
  EXPECT_TRUE(gives({ResizeMode::kLinear, kAlignCorners}, {0, 6, 20}));
  EXPECT_TRUE(gives({ResizeMode::kLinear, kPytorchHalfPixel}, {0}));
  EXPECT_TRUE(gives({.mode = ResizeMode::kLinear, .antialias = true}, {2.5, 13.5}));
  EXPECT_TRUE(gives({ResizeMode::kCubic}, {1.625, 14.375}));
  EXPECT_TRUE(gives(
      {.mode = ResizeMode::kLinear, .coordinates = kTfCropAndResize, .extrapolation_value = -1},
      {6, 20, -1}, Floats({0.5, 1.5})));
}

TEST_F(AxesTest, NearestSeesATieThatFloat32Blurs) {
  std::vector<double> ramp(22);
  std::iota(ramp.begin(), ramp.end(), 0);
  const auto outputs = RunReference(MakeOp(Resize{}), {Floats(ramp), {}, {}, Int64s({13})}).value();
  EXPECT_EQ(ToDoubles(outputs[0])[6], 10);  // It stands at 10.5.
}

TEST_F(AxesTest, ResizeShapes) {
  const Dim height = Dim::Of(1);
  const Fact none = Fact::OfConstant(Floats({}));
  const Fact x = {.shape = {height, 10}};
  EXPECT_EQ(InferOne(MakeOp(Resize{}), {x, none, Fact::OfConstant(Floats({2, 0.7}))}).shape,
            (Dims{height * 2, 7}));
  const Fact sizes = {.type = kInt64, .shape = {2}, .elements = Dims{height, 4}};
  EXPECT_EQ(InferOne(MakeOp(Resize{}), {x, none, none, sizes}).shape, *sizes.elements);
  const std::vector<const Fact*> operands = {&x, nullptr, nullptr, &sizes};
  EXPECT_TRUE(MakeOp(Resize{})->KeepsRowsApart(operands, 0, 0));
  EXPECT_FALSE(MakeOp(Resize{})->KeepsRowsApart(operands, 0, 1));
  const OpPtr fit = MakeOp(Resize{.aspect = ResizeAspect::kNotLarger});
  EXPECT_EQ(InferOne(fit, {{.shape = {4, 10}}, none, none, Fact::OfConstant(Int64s({9, 5}))}).shape,
            (Dims{2, 5}));
  EXPECT_THAT(ErrorOf(fit, {Random({2}), {}, Floats({kNan})}), testing::HasSubstr("out of range"));
  EXPECT_THAT(ErrorOf(fit, {Random({0}), {}, {}, Int64s({3})}), testing::HasSubstr("is empty"));
}

TEST_F(AxesTest, ResizesInEveryMode) {
  const std::vector<std::pair<TensorShape, std::vector<int64_t>>> cases = {
      {{2, 3, 4, 21}, {2, 7, 9, 21}},   {{1, 2, 9, 7}, {1, 2, 4, 15}},
      {{1, 2, 3, 700}, {1, 3, 7, 700}}, {{3, 4, 5, 2}, {5, 4, 3, 2}},
      {{2, 3, 4, 3}, {3, 2, 5, 1}},     {{1, 1, 2, 3}, {1, 1, 2, 3}}};
  int round = 0;
  for (const auto& [shape, sizes] : cases) {
    for (const ResizeMode mode :
         {ResizeMode::kNearest, ResizeMode::kLinear, ResizeMode::kLinear, ResizeMode::kCubic}) {
      ++round;
      Resize op = {mode, static_cast<ResizeCoordinates>(round % 7),
                   static_cast<ResizeRounding>(round / 4 % 4)};
      op.antialias = op.exclude_outside = round % 3 == 0;
      const auto check = [&, &shape = shape, &sizes = sizes](DataType type, Tolerance tolerance) {
        const OwnedTensor region = Floats({0, 0.1, -0.2, 0, 1, 0.9, 1, 1});
        EXPECT_TRUE(KernelMatchesReference(
            MakeOp(op), {Random(type, shape), region, {}, Int64s(sizes)}, tolerance))
            << round;
      };
      check(kFloat32, kFewRoundings);
      check(kUint8, mode == ResizeMode::kNearest ? Tolerance{} : kOneCode);
      if (mode != ResizeMode::kLinear) continue;
      op.quantization =
          CodesOf(round % 5 == 0 ? kInt16 : kInt8, std::array{0.05F, 0.026F, 0.01F}[round % 3]);
      check(op.quantization->input.type, kOneCode);
    }
  }
}

}  // namespace
}  // namespace tenon
