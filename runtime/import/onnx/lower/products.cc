// Convolutions and matrix products.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/import/onnx/lower/shared.h"
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/conv_transpose.h"
#include "runtime/ops/matmul.h"

namespace tenon::onnx {

int ReadConv(NodeContext& n, ValueId x, ValueId weights, Conv& conv) {
  conv.window = ReadWindow(n);
  conv.groups = n.Int("group", 1);
  const std::vector<int64_t> kernel = n.Ints("kernel_shape");
  const Fact& fact = n.fact(weights);
  if (!fact.has_rank) return kernel.empty() ? n.Rank(x) : static_cast<int>(kernel.size()) + 2;
  if (n.Check(fact.rank() > 2, "its weights must have a spatial axis") && !kernel.empty()) {
    n.Check(std::ranges::equal(std::span(fact.shape).subspan(2), kernel, MayEqual),
            "kernel_shape is not the shape of its weights");
  }
  return fact.rank();
}

ValueId MatMulPlus(NodeContext& n, const MatMul& product, ValueId a, ValueId b, ValueId c) {
  if (c == kNoValue) return n.Add(product, {a, b});
  const Dims& shape = n.fact(c).shape;
  const Dims& weights = n.fact(b).shape;
  const bool is_row = shape.size() == 1 || (shape.size() == 2 && shape[0] == 1);
  if (is_row && weights.size() == 2 && shape.back() == weights[product.transpose_b ? 0 : 1]) {
    return n.Add(product, {a, b, shape.size() == 1 ? c : n.Reshaped(c, {n.List({-1})})});
  }
  return n.Plus(n.Add(product, {a, b}), c);
}

namespace {

ValueIds LowerConv(NodeContext& n) {
  Conv conv;
  const int rank = ReadConv(n, n.Input(0), n.Input(1), conv);
  const ValueId x = n.ChannelsLast(n.Input(0), rank);
  const ValueId weights = n.ChannelsLast(n.Input(1), rank);
  return {n.ChannelsFirst(n.Add(conv, {x, weights, n.OptionalInput(2)}), rank)};
}

// From [C, O / groups, kernel...] to [O, kernel..., C / groups].
ValueId OutputsFirst(NodeContext& n, ValueId weights, int rank, int64_t group_count) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 1);
  order.back() = 0;
  if (group_count == 1) return n.Permuted(weights, order);
  for (int64_t& axis : order) ++axis;
  order.insert(order.begin(), 0);
  const ValueId groups = n.List({group_count});
  const ValueId depth = n.Over(n.Size(weights, 0), groups);
  const ValueId grouped = n.Reshaped(weights, {groups, depth, n.Sizes(weights, 1, kToEnd)});
  return n.Reshaped(n.Permuted(grouped, order),
                    {n.Times(groups, n.Size(weights, 1)), n.Sizes(weights, 2, kToEnd), depth});
}

ValueIds LowerConvTranspose(NodeContext& n) {
  Conv conv;
  const int rank = ReadConv(n, n.Input(0), n.Input(1), conv);
  ConvTranspose transposed = {conv.window, n.Ints("output_padding"), conv.groups};
  std::vector<int64_t> sizes = n.Ints("output_shape");
  const ValueId x = n.ChannelsLast(n.Input(0), rank);
  if (!n.Check(conv.groups > 0, "group must be positive")) return {};
  // Some exporters include the batch and the channels.
  if (sizes.size() == rank) sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (!sizes.empty() && conv.window.auto_pad == AutoPad::kExplicit) {
    transposed.window.auto_pad = AutoPad::kSameLower;
  }
  const ValueId y =
      n.Add(transposed, {x, OutputsFirst(n, n.Input(1), rank, conv.groups), n.OptionalInput(2),
                         kNoValue, kNoValue, sizes.empty() ? kNoValue : n.List(sizes)});
  return {n.ChannelsFirst(y, rank)};
}

ValueIds LowerMatMul(NodeContext& n) { return {n.Add(MatMul{}, {n.Input(0), n.Input(1)})}; }

ValueIds LowerGemm(NodeContext& n) {
  const ValueId a = n.Input(0);
  const ValueId b = n.Input(1);
  const MatMul product = {n.Flag("transA") && n.fact(a).rank() != 1, n.Flag("transB")};
  const float alpha = n.Float("alpha", 1);
  const float beta = n.Float("beta", 1);
  n.Check(IsFloat(n.type(a)) || (alpha == std::trunc(alpha) && beta == std::trunc(beta)),
          "alpha and beta must be whole numbers for integer operands");
  n.Check(!n.fact(b).has_rank || n.fact(b).rank() == 2, "B must be a matrix");
  const ValueId c =
      n.OptionalInput(2) == kNoValue || beta == 0 ? kNoValue : n.Scaled(n.Input(2), beta);
  if (alpha == 1) return {MatMulPlus(n, product, a, b, c)};
  const ValueId y = n.Scaled(n.Add(product, {a, b}), alpha);
  return {c == kNoValue ? y : n.Plus(y, c)};
}

}  // namespace

OperatorTable ProductOperators() {
  return {
      {"Conv", LowerConv},
      {"ConvTranspose", LowerConvTranspose},
      {"Gemm", LowerGemm},
      {"MatMul", LowerMatMul},
  };
}

}  // namespace tenon::onnx
