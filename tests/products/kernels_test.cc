// Every filter against the reference evaluation, at each instruction set of this CPU.

#include <cmath>
#include <limits>

#include "absl/strings/str_join.h"
#include "runtime/base/thread_pool.h"
#include "runtime/graph/infer.h"
#include "runtime/kernels/filter.h"
#include "runtime/kernels/tiles.h"
#include "runtime/ops/conv.h"
#include "runtime/ops/conv_transpose.h"
#include "runtime/ops/matmul.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {
namespace {

using Sizes = std::vector<int64_t>;

enum class Form : uint8_t {
  kFloat,
  kInt8,
  kUint8,      // One weight zero point, which is not 0.
  kIrregular,  // A weight zero point for each channel.
  kInt16,
  kDynamic,
  kInteger,
  kBfloat16,  // Floats at a reduced precision.
  kFloat16,
};

// Draws the operands and the arithmetic of a product in one form.
class ProductTest : public testing::TestWithParam<Form> {
 protected:
  void SetUp() override {
    if (!IsAvailable(precision())) GTEST_SKIP() << "this CPU lacks " << PrecisionName(precision());
  }

  static Precision precision() {
    if (GetParam() == Form::kBfloat16) return Precision::kBfloat16;
    return GetParam() == Form::kFloat16 ? Precision::kFloat16 : Precision::kFloat32;
  }

  int64_t Pick(const Sizes& choices) { return choices[random_() % choices.size()]; }
  int64_t Between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }

  template <typename A>
  void Check(A product, const TensorShape& x, const TensorShape& w, int64_t channels, int64_t depth,
             int64_t rows = 1) {
    SCOPED_TRACE(ShapeToString(x) + " by " + ShapeToString(w));
    const bool is_reduced = precision() != Precision::kFloat32;
    const Form form = is_reduced ? Form::kFloat : GetParam();
    const bool real_input = form == Form::kFloat || form == Form::kDynamic;
    const DataType type = real_input             ? DataType::kFloat32
                          : form == Form::kInt16 ? DataType::kInt16
                                                 : DataType::kInt8;
    std::vector<Operand> operands(7);
    operands[0] = real_input ? RandomTensor(random_, type, x, -1, 2) : Codes(type, x);
    operands[1] = form == Form::kFloat ? RandomTensor(random_, type, w) : Codes(DataType::kInt8, w);
    // Real models' weights are mostly near their zero point, which some panels take advantage of.
    if (form == Form::kUint8 && Between(0, 1) == 0) {
      for (int8_t& code :
           operands[1].tensor->mutable_values<int8_t>().subspan(NumElements(w) / 3)) {
        code /= 2;
      }
    }
    const double spread = std::sqrt(depth + 1.0);
    Tolerance tolerance = {.absolute = real_input ? 2e-5 * spread : 1};
    // Six deviations: bfloat16 rounds each term by 1e-3, and float16 each partial sum by as much.
    // Winograd's transforms magnify float16's error tenfold.
    if (is_reduced) tolerance.absolute = spread / (transforms_ ? 12 : 128);
    if (form == Form::kInteger) {
      product.arithmetic = IntegerProduct{};
      if (Between(0, 3) > 0) operands[3] = Codes(DataType::kInt8, {Pick({1, rows})});
      if (Between(0, 3) > 0) operands[4] = Codes(DataType::kInt8, {Pick({1, channels})});
      tolerance = {};
    } else {
      if (Between(0, 1) == 0) product.clamp = {-0.25F * float(spread), 0.5F * float(spread)};
      if (Between(0, 3) > 0) operands[2] = RandomTensor(random_, DataType::kFloat32, {channels});
      if (form != Form::kFloat) product.arithmetic = Quantized(type, channels, spread);
    }
    if (real_input && !std::is_same_v<A, ConvTranspose> && Between(0, 2) == 0) {
      const Fact x_fact = Fact::OfConstant(*operands[0].tensor);
      const Fact w_fact = Fact::OfConstant(*operands[1].tensor);
      const std::vector<const Fact*> facts = {&x_fact, &w_fact};
      operands[6] =
          RandomTensor(random_, type, InferOutputs(*MakeOp(product), facts, 1)->front().sizes());
    }
    if (!operands[6].tensor) operands.resize(5);
    const bool constant = transforms_ || is_reduced || Between(0, 3) > 0;
    for (const int index : {1, 2, 4}) operands[index].is_constant = constant;
    EXPECT_TRUE(
        KernelMatchesReference(MakeOp(std::move(product)), operands, tolerance, 1, precision()));
  }

  template <typename A>
  void CheckWindowed(const A& conv, int64_t images, const Sizes& input, const Sizes& kernel,
                     int64_t inputs, int64_t outputs) {
    const Window& window = conv.window;
    SCOPED_TRACE(absl::StrCat(conv.groups, " groups, strides ", absl::StrJoin(window.strides, ","),
                              ", dilations ", absl::StrJoin(window.dilations, ","), ", pads ",
                              absl::StrJoin(window.pads_before, ",")));
    TensorShape x = {images, inputs * conv.groups};
    TensorShape w = {outputs * conv.groups, inputs};
    x.insert(x.begin() + 1, input.begin(), input.end());
    w.insert(w.begin() + 1, kernel.begin(), kernel.end());
    Check(conv, x, w, w[0], NumElements(kernel) * inputs);
  }

  // A window of any kind, with an input that is large enough for it.
  Window AnyWindow(Sizes& input, Sizes& kernel) {
    Window window;
    const int64_t rank = Pick({1, 2, 2, 3});
    for (int64_t axis = 0; axis < rank; ++axis) {
      kernel.push_back(Between(1, rank == 3 ? 3 : 5));
      window.strides.push_back(Pick({1, 1, 2, 3}));
      window.dilations.push_back(Pick({1, 1, 2}));
      window.pads_before.push_back(Between(0, 3));
      window.pads_after.push_back(Between(0, 2));
      const int64_t least = (kernel.back() - 1) * window.dilations.back() + 1 -
                            window.pads_before.back() - window.pads_after.back();
      input.push_back(std::max<int64_t>(least, 1) + Between(0, axis + 1 == rank ? 24 / rank : 2));
    }
    return window;
  }

  bool transforms_ = false;  // The test is of Winograd filters, whose weights must be constant.

 private:
  OwnedTensor Codes(DataType type, TensorShape shape) {
    return RandomTensor(random_, type, std::move(shape), -32768, 32767);
  }

  // Real inputs and weights are within about 1 of 0, and most outputs fit their type.
  Arithmetic Quantized(DataType type, int64_t channels, double spread) {
    const Form form = GetParam();
    WeightScales weights = {{1.0F / 128}, {0}};
    if (form != Form::kUint8) {
      weights.scales.resize(channels);
      for (float& scale : weights.scales) scale = 1.0F / static_cast<float>(Between(100, 200));
    }
    if (form == Form::kUint8) weights.zero_points = {int32_t(Pick({-128, -20, 3, 30, 127}))};
    if (form == Form::kIrregular || (form > Form::kIrregular && Between(0, 2) == 0)) {
      weights.zero_points.resize(channels);
      for (int32_t& zero : weights.zero_points) zero = static_cast<int32_t>(Between(-30, 30));
    }
    if (form == Form::kDynamic) {
      return DynamicProduct{static_cast<DynamicProduct::Range>(Between(0, 2)), weights};
    }
    const float step = type == DataType::kInt8 ? 1.0F / 128 : 1.0F / 32768;
    const auto zero = [&] { return static_cast<int32_t>(Between(-40, 40)); };
    return QuantizedProduct{
        {type, step, zero()}, weights, {type, step * static_cast<float>(spread), zero()}};
  }

  std::mt19937 random_{7};
};

TEST_P(ProductTest, MatricesAroundTileEdges) {
  for (const int64_t columns :
       {1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 15, 16, 17, 24, 33, 47, 63, 64, 83, 150}) {
    for (const int64_t rows : {Pick({1, 1, 2}), Between(3, 9), Between(10, 19)}) {
      const int64_t depth = Pick({1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 31, 33, 50});
      const bool transposed = Between(0, 1) == 0;
      Check(MatMul{.transpose_b = transposed}, {rows, depth},
            transposed ? TensorShape{columns, depth} : TensorShape{depth, columns}, columns, depth,
            rows);
    }
  }
}

TEST_P(ProductTest, MatricesOfSeveralBlocksAndPasses) {
  Check(MatMul{}, {500, 20}, {20, 35}, 35, 20, 500);
  Check(MatMul{}, {9, 2100}, {2100, 25}, 25, 2100, 9);
  Check(MatMul{}, {2, 1100}, {1100, 21}, 21, 1100, 2);
  Check(MatMul{.transpose_b = true}, {1, 1100}, {150, 1100}, 150, 1100);
}

TEST_P(ProductTest, BatchesVectorsAndEmptyDepth) {
  Check(MatMul{}, {2, 3, 5, 30}, {2, 3, 30, 17}, 17, 30, 30);
  Check(MatMul{}, {3, 1, 5, 6}, {2, 6, 7}, 7, 6, 5);
  Check(MatMul{}, {5, 6}, {4, 6, 7}, 7, 6, 5);
  Check(MatMul{.transpose_a = true}, {3, 20, 5}, {20, 7}, 7, 20, 15);
  Check(MatMul{.transpose_a = true, .transpose_b = true}, {3, 6, 5}, {3, 7, 6}, 7, 6, 5);
  Check(MatMul{}, {9}, {2, 9, 5}, 5, 9);
  Check(MatMul{}, {2, 4, 9}, {9}, 1, 9, 4);
  Check(MatMul{}, {9}, {9}, 1, 9);
  Check(MatMul{}, {3, 0}, {0, 5}, 5, 0, 3);
}

TEST_P(ProductTest, AnyConvolution) {
  for (int i = 0; i < 30; ++i) {
    Sizes input, kernel;
    const Conv conv = {AnyWindow(input, kernel), Pick({1, 1, 2})};
    CheckWindowed(conv, Between(1, 2), input, kernel, Pick({1, 2, 3, 8, 16}),
                  Pick({1, 3, 8, 9, 17}));
  }
}

TEST_P(ProductTest, CommonConvolutions) {
  const Window same = {.auto_pad = AutoPad::kSameUpper};
  CheckWindowed(Conv{{.strides = {2, 2}, .auto_pad = AutoPad::kSameUpper}}, 1, {34, 35}, {3, 3}, 3,
                8);
  CheckWindowed(Conv{}, 2, {5, 7}, {1, 1}, 24, 24);
  CheckWindowed(Conv{{.strides = {2, 2}}}, 1, {7, 7}, {1, 1}, 32, 16);
  CheckWindowed(Conv{same}, 1, {3, 4}, {3, 3}, 136, 18);
  CheckWindowed(Conv{{.strides = {16}, .auto_pad = AutoPad::kSameLower}}, 1, {400}, {256}, 1, 5);
}

TEST_P(ProductTest, FewOutputChannels) {
  const Window same = {.auto_pad = AutoPad::kSameUpper};
  for (const int64_t outputs : {2, 4, 7, 8, 11, 16}) {
    CheckWindowed(Conv{same}, 1, {3, Between(5, 12)}, {3, 3}, Pick({3, 5, 7, 16}), outputs);
    Check(MatMul{}, {13, 67}, {67, outputs}, outputs, 67, 13);
  }
  Check(MatMul{}, {5, 8301}, {8301, 3}, 3, 8301, 5);
  CheckWindowed(Conv{}, 1, {3, 4}, {3, 3}, 301, 9);
}

TEST_P(ProductTest, DepthwiseWithSharedLoads) {
  for (const int64_t size : {3, 5}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t width :
           {Between(1, 4), Pick({5, 6, 14}), Between(7, 12), Between(18, 28)}) {
        const Window window = {.strides = {stride, stride}, .auto_pad = AutoPad::kSameUpper};
        CheckWindowed(Conv{window, Pick({3, 8, 9, 16, 21})}, Between(1, 2),
                      {Between(1, 7), width * stride}, {size, size}, 1, 1);
      }
    }
  }
  CheckWindowed(Conv{{.auto_pad = AutoPad::kSameUpper}, 48}, 1, {6, 75}, {3, 3}, 1, 1);
}

TEST_P(ProductTest, DepthwiseThatSlides) {
  for (int i = 0; i < 24; ++i) {
    const int64_t stride = Between(1, 2);
    const Window window = {.strides = {stride, stride},
                           .pads_before = {Between(0, 2), i % 2},
                           .pads_after = {Between(0, 2), i / 2 % 2}};
    CheckWindowed(Conv{window, Pick({8, 12, 13})}, Between(1, 2),
                  {Between(3, 8), 3 - i % 2 - i / 2 % 2 + i / 4}, {3, 3}, 1, 1);
  }
  // Several rectangles across, and several down.
  CheckWindowed(Conv{{.auto_pad = AutoPad::kSameUpper}, 124}, 1, {3, 70}, {3, 3}, 1, 1);
  CheckWindowed(Conv{{.strides = {2, 2}, .auto_pad = AutoPad::kSameUpper}, 8}, 1, {71, 4}, {3, 3},
                1, 1);
}

TEST_P(ProductTest, AnyDepthwise) {
  for (int i = 0; i < 20; ++i) {
    Sizes input, kernel;
    const Conv conv = {AnyWindow(input, kernel), Pick({2, 5, 8, 11})};
    CheckWindowed(conv, Between(1, 2), input, kernel, 1, Pick({1, 1, 2, 3}));
  }
}

TEST_P(ProductTest, AnyTransposedConvolution) {
  for (int i = 0; i < 20; ++i) {
    Sizes input, kernel;
    ConvTranspose conv = {.window = AnyWindow(input, kernel), .groups = Pick({1, 1, 3})};
    for (size_t axis = 0; axis < input.size(); ++axis) {
      input[axis] = Between(1, 4);
      conv.window.pads_after[axis] = 0;
      conv.window.pads_before[axis] %= kernel[axis];
      conv.output_padding.push_back(Between(0, 1));
    }
    CheckWindowed(conv, Between(1, 2), input, kernel, Pick({1, 4}), Pick({1, 2, 9}));
  }
}

INSTANTIATE_TEST_SUITE_P(Forms, ProductTest,
                         testing::Values(Form::kFloat, Form::kInt8, Form::kUint8, Form::kIrregular,
                                         Form::kInt16, Form::kDynamic, Form::kInteger,
                                         Form::kBfloat16, Form::kFloat16));

using FloatProductTest = ProductTest;

TEST_P(FloatProductTest, WinogradSquares) {
  transforms_ = true;
  for (const Sizes& input : {Sizes{6, 6}, {7, 9}, {12, 12}, {13, 18}, {3, 50}}) {
    const Window window = {.pads_before = {Between(0, 2), 1}, .pads_after = {1, Between(0, 2)}};
    CheckWindowed(Conv{window}, Between(1, 2), input, {3, 3}, Pick({8, 13, 16}), Pick({9, 16, 22}));
  }
  CheckWindowed(Conv{}, 5, {52, 54}, {3, 3}, 8, 8);
  for (const int64_t dilation : {2, 3}) {
    const Window window = {.dilations = {dilation, dilation}, .auto_pad = AutoPad::kSameUpper};
    CheckWindowed(Conv{window}, 2, {11, Between(22, 26)}, {3, 3}, 16, 20);
  }
}

TEST_P(FloatProductTest, WinogradPhases) {
  transforms_ = true;
  for (const auto& [kernel, inputs] : {std::pair(3, 16), {4, 8}, {5, 3}, {6, 4}, {7, 3}, {7, 8}}) {
    const FilterShape shape = {{1, kernel, kernel}, {1, 2, 2}, {1, 1, 1}, 1, inputs, 24};
    const int64_t side = 43 + Between(0, 4);
    if (ActiveTiles().lanes == 4) {
      EXPECT_NE(MakeWinogradFilter(shape, {},
                                   {.packs_once = true, .is_planar = true, .input = {1, 23, side}}),
                nullptr)
          << kernel;
    }
    const Window window = {
        .strides = {2, 2}, .pads_before = {Between(0, 3), 1}, .pads_after = {1, Between(0, 3)}};
    CheckWindowed(Conv{window}, 1, {23, side}, {kernel, kernel}, inputs, 24);
  }
}

TEST_P(FloatProductTest, WinogradLines) {
  transforms_ = true;
  const Window same = {.auto_pad = AutoPad::kSameUpper};
  for (const int64_t taps : {5, 7, 8, 9, 10, 39}) {
    CheckWindowed(Conv{same, Pick({1, 2})}, Between(1, 2), {Between(48, 52)}, {taps}, 21, 22);
  }
  CheckWindowed(Conv{{.strides = {1, 2}}}, 2, {13, 9}, {5, 5}, 4, 9);
  CheckWindowed(Conv{same}, 1, {4, 14}, {3, 7}, 5, 8);
  CheckWindowed(ConvTranspose{{.strides = {2}}}, 1, {50}, {11}, 20, 20);
}

INSTANTIATE_TEST_SUITE_P(Float, FloatProductTest, testing::Values(Form::kFloat, Form::kFloat16));

OwnedTensor Filled(DataType type, const TensorShape& shape, double value) {
  return TensorOfDoubles(type, shape, std::vector<double>(NumElements(shape), value));
}

TEST(ExtremeProductTest, IntegerSumsDoNotSaturate) {
  for (const double x : {-128, 127}) {
    for (const double w : {-128, 127}) {
      std::vector<Operand> operands = {Filled(DataType::kInt8, {1, 2, 2, 75}, x),
                                       {},
                                       {},
                                       Filled(DataType::kInt8, {}, -1 - x),
                                       Filled(DataType::kInt8, {}, -1 - w)};
      for (const int64_t groups : {1, 75}) {
        operands[1] = Filled(DataType::kInt8, {75, 2, 2, 75 / groups}, w);
        EXPECT_TRUE(KernelMatchesReference(
            MakeOp(Conv{.groups = groups, .arithmetic = IntegerProduct{}}), operands));
      }
    }
  }
}

TEST(ExtremeProductTest, SumsBeyond32BitsDoNotWrap) {
  const auto check = [](DataType type, int64_t depth, int32_t largest) {
    const auto scale = static_cast<float>(2.0 * largest * 255 * static_cast<double>(depth) / 100);
    const QuantizedProduct form = {{type, 1, largest}, {{1}, {127}}, {type, scale, 0}};
    const OwnedTensor x = Filled(type, {1, depth, 2}, -largest - 1);
    for (const int64_t groups : {1, 2}) {
      EXPECT_TRUE(KernelMatchesReference(
          MakeOp(Conv{.groups = groups, .arithmetic = form}),
          {x, AsConstant(Filled(DataType::kInt8, {2, depth, 2 / groups}, -128))}));
    }
  };
  check(DataType::kInt8, 34'000, 127);
  check(DataType::kInt16, 128, 32767);
  check(DataType::kInt16, 1000, 32767);
}

TEST(ExtremeProductTest, MultipliersAboveOneAndHugeBiasesSaturate) {
  std::mt19937 random(1);
  const OwnedTensor x = RandomTensor(random, DataType::kInt8, {7, 3}, -9, 9);
  const OwnedTensor w = RandomTensor(random, DataType::kInt8, {3, 2}, -9, 9);
  for (const float scale : {0.37F, 1e-9F, 3.1F}) {
    const QuantizedProduct form = {{}, {{1}, {0}}, {DataType::kInt8, scale, 5}};
    for (const double bias : {0.0, 1e12}) {
      EXPECT_TRUE(KernelMatchesReference(MakeOp(MatMul{.arithmetic = form}),
                                         {x, w, Floats({2}, {bias, -bias})}));
    }
  }
}

TEST(ExtremeProductTest, PrunedChannelsBesideLiveOnes) {
  std::mt19937 random(4);
  for (const int64_t depth : {20, 1500}) {
    const OwnedTensor x = RandomTensor(random, DataType::kInt8, {7, depth}, -128, 127);
    const OwnedTensor w = RandomTensor(random, DataType::kInt8, {depth, 2}, 0, 1);
    const QuantizedProduct form = {
        {DataType::kInt8, 1, -3}, {{1e-8F, 0.01F}, {0}}, {DataType::kInt8, 1, 5}};
    EXPECT_TRUE(KernelMatchesReference(MakeOp(MatMul{.arithmetic = form}),
                                       {x, w, Floats({2}, {21.47, 0})}, {.absolute = 1}));
  }
}

TEST(ExtremeProductTest, NanPassesTheClampAndStaysInItsRow) {
  std::mt19937 random(2);
  const OwnedTensor x = RandomTensor(random, DataType::kFloat32, {1, 9, 17});
  x.mutable_values<float>()[34] = std::numeric_limits<float>::quiet_NaN();
  for (const auto& [groups, outputs] : {std::pair(1, 17), {17, 17}, {1, 7}}) {
    const OwnedTensor w = RandomTensor(random, DataType::kFloat32, {outputs, 1, 17 / groups});
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Conv{.groups = groups, .clamp = {0, 1}}), {x, w},
                                       {.absolute = 1e-5}));
  }
}

TEST(ExtremeProductTest, WinogradKeepsNanToTheOutputsThatReadIt) {
  std::mt19937 random(5);
  for (const auto& [taps, stride, groups] : {std::tuple(3, 1, 1), {4, 2, 1}, {7, 1, 2}}) {
    const OwnedTensor x = RandomTensor(random, DataType::kFloat32, {2, 14, 26, 16});
    const std::span<float> values = x.mutable_values<float>();
    for (int i = 0; i < 3; ++i) values[random() % values.size()] = std::nanf("");
    const OwnedTensor w = RandomTensor(random, DataType::kFloat32, {24, taps, taps, 16 / groups});
    const Window window = {.strides = {stride, stride}, .auto_pad = AutoPad::kSameUpper};
    EXPECT_TRUE(KernelMatchesReference(MakeOp(Conv{window, groups}), {x, AsConstant(w)},
                                       {.absolute = 1e-3}));
  }
}

TEST(ExtremeProductTest, ThreadsDoNotChangeABit) {
  std::mt19937 random(3);
  ThreadPool pool(3);
  const OpPtr op = MakeOp(MatMul{});
  for (const int64_t rows : {1, 67}) {
    const Fact a = Fact::OfConstant(RandomTensor(random, DataType::kFloat32, {rows, 1200}));
    const Fact b = Fact::OfConstant(RandomTensor(random, DataType::kFloat32, {1200, 201}));
    const std::vector<const Fact*> inputs = {&a, &b};
    const std::vector<Fact> outputs = InferOutputs(*op, inputs, 1).value();
    const auto run = [&](ThreadPool* helpers) {
      return EvaluateConstants(*op, inputs, outputs, Method::kFastest, helpers).value()[0];
    };
    EXPECT_TRUE(Matches(run(&pool), run(nullptr)));
  }
}

}  // namespace
}  // namespace tenon
