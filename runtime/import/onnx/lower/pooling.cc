#include <algorithm>

#include "runtime/import/onnx/lower/shared.h"
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/pool.h"

namespace tenon::onnx {

Window ReadWindow(NodeContext& n) {
  // Empty for no padding at all.
  const auto auto_pad =
      n.Choice<std::optional<AutoPad>>("auto_pad", {{"NOTSET", AutoPad::kExplicit},
                                                    {"", AutoPad::kExplicit},
                                                    {"SAME_UPPER", AutoPad::kSameUpper},
                                                    {"SAME_LOWER", AutoPad::kSameLower},
                                                    {"VALID", std::nullopt}});
  const std::vector<int64_t> pads = n.Ints("pads");
  if (auto_pad != AutoPad::kExplicit && std::ranges::count(pads, 0) != pads.size()) {
    n.Refuse(Invalid("it has both auto_pad and pads"));
  }
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return {.strides = n.Ints("strides"),
          .dilations = n.Ints("dilations"),
          .pads_before = {pads.begin(), middle},
          .pads_after = {middle, pads.end()},
          .auto_pad = auto_pad.value_or(AutoPad::kExplicit)};
}

namespace {

Pool ReadPool(NodeContext& n, PoolKind kind) {
  Pool pool = {kind, n.Required<std::vector<int64_t>>("kernel_shape"), ReadWindow(n)};
  pool.window.ceil_mode = n.Flag("ceil_mode");
  return pool;
}

int RankOf(const Pool& pool) { return static_cast<int>(pool.kernel.size()) + 2; }

ValueIds LowerAveragePool(NodeContext& n) { return {AveragePoolOf(n, n.Input(0))}; }

ValueIds LowerMaxPool(NodeContext& n) {
  Pool pool = ReadPool(n, PoolKind::kMax);
  pool.column_major_positions = n.Flag("storage_order");
  const int rank = RankOf(pool);
  ValueIds outputs =
      n.builder().Add(pool, {n.ChannelsLast(n.Input(0), rank)}, n.WantsOutput(1) ? 2 : 1);
  for (ValueId& output : outputs) output = n.ChannelsFirst(output, rank);
  return outputs;
}

// The p-norm of what `sum` adds up.
ValueIds PoolNorm(NodeContext& n, absl::FunctionRef<ValueId(ValueId)> sum) {
  const auto p = static_cast<double>(n.Int("p", 2));
  n.Check(p > 0, "p must be positive");
  const ValueId x = n.Widened(n.Input(0));
  const ValueId powers = n.Apply(BinaryKind::kPow, n.Apply(UnaryKind::kAbs, x), n.Like(x, p));
  return {
      n.Converted(n.Apply(BinaryKind::kPow, sum(powers), n.Like(x, 1 / p)), n.type(n.Input(0)))};
}

ValueIds LowerLpPool(NodeContext& n) {
  const Pool pool = ReadPool(n, PoolKind::kAverage);
  // A window's sum is a convolution with ones, of each channel as an image of its own.
  return PoolNorm(n, [&](ValueId x) {
    const ValueId one = n.List({1});
    const ValueId planes =
        n.Reshaped(x, {n.Times(n.Size(x, 0), n.Size(x, 1)), n.Sizes(x, 2, kToEnd), one});
    const ValueId ones = n.Add(Expand{}, {n.Like(x, 1), n.Joined({one, n.List(pool.kernel), one})});
    const ValueId sums = n.Add(Conv{.window = pool.window}, {planes, ones});
    return n.Reshaped(sums, {n.Sizes(x, 0, 2), n.Sizes(sums, 1, -1)});
  });
}

template <ReduceKind kKind>
ValueIds GlobalPool(NodeContext& n) {
  return {n.Reduced(kKind, n.Input(0), n.AxesFrom(n.Input(0), 2))};
}

ValueIds LowerGlobalLpPool(NodeContext& n) {
  return PoolNorm(n, [&](ValueId x) { return n.Reduced(ReduceKind::kSum, x, n.AxesFrom(x, 2)); });
}

}  // namespace

ValueId AveragePoolOf(NodeContext& n, ValueId x, bool channels_last) {
  Pool pool = ReadPool(n, PoolKind::kAverage);
  pool.count_padding = n.Flag("count_include_pad");
  if (channels_last) return n.Add(pool, {x});
  const int rank = RankOf(pool);
  return n.ChannelsFirst(n.Add(pool, {n.ChannelsLast(x, rank)}), rank);
}

OperatorTable PoolingOperators() {
  return {
      {"AveragePool", LowerAveragePool},
      {"GlobalAveragePool", GlobalPool<ReduceKind::kMean>},
      {"GlobalLpPool", LowerGlobalLpPool},
      {"GlobalMaxPool", GlobalPool<ReduceKind::kMax>},
      {"LpPool", LowerLpPool},
      {"MaxPool", LowerMaxPool},
  };
}

}  // namespace tenon::onnx
