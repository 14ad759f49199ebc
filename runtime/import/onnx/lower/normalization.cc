#include "runtime/import/onnx/operators.h"
#include "runtime/ops/local_response_norm.h"
#include "runtime/ops/normalize.h"

namespace tenon::onnx {
namespace {

float ReadEpsilon(NodeContext& n) { return n.Float("epsilon", 1e-5F); }

// Statistics are never kept in less than float32, whatever it asks for.
DataType ReadStashType(NodeContext& n) { return n.Type("stash_type", DataType::kFloat32); }

struct Moments {
  ValueId mean;
  ValueId variance;
};

Moments MomentsOf(NodeContext& n, ValueId x, ValueId axes) {
  const ValueId mean = n.Reduced(ReduceKind::kMean, x, axes);
  const ValueId centered = n.Minus(x, mean);
  return {mean, n.Reduced(ReduceKind::kMean, n.Times(centered, centered), axes)};
}

ValueId Deviation(NodeContext& n, ValueId variance, float epsilon) {
  return n.Apply(UnaryKind::kSqrt, n.Plus(variance, n.Like(variance, epsilon)));
}

ValueIds LowerBatchNormalization(NodeContext& n) {
  const bool per_channel = n.opset() >= 9 || n.Flag("spatial", true);
  const float momentum = n.Float("momentum", 0.9F);
  const ValueId x = n.Widened(n.Input(0));
  const auto parameter = [&](int index) { return n.Converted(n.Input(index), n.type(x)); };
  Moments moments = {parameter(3), parameter(4)};

  ValueIds outputs = {kNoValue};
  if (n.Flag("training_mode")) {
    const Moments batch = MomentsOf(n, x, n.Joined({n.List({0}), n.AxesFrom(x, 2)}));
    const auto update = [&](ValueId& statistic, ValueId of_batch) {
      const ValueId kept = n.Scaled(statistic, momentum);
      statistic = n.Reshaped(of_batch, {n.List({-1})});
      const ValueId running = n.Plus(kept, n.Scaled(statistic, 1.0 - momentum));
      outputs.push_back(n.Converted(running, n.type(n.Input(3))));
    };
    update(moments.mean, batch.mean);
    update(moments.variance, batch.variance);
  }
  const ValueId factor = n.Over(parameter(1), Deviation(n, moments.variance, ReadEpsilon(n)));
  const ValueId shift = n.Minus(parameter(2), n.Times(moments.mean, factor));
  const auto spread = [&](ValueId values) {
    return per_channel ? n.AlongAxis(values, x, 1) : values;
  };
  outputs[0] = n.Converted(n.Plus(n.Times(x, spread(factor)), spread(shift)), n.type(n.Input(0)));
  return outputs;
}

ValueIds LowerLayerNormalization(NodeContext& n) {
  const DataType stash = ReadStashType(n);
  const Normalize normalize = {.first_axis = n.Int("axis", -1), .epsilon = ReadEpsilon(n)};
  const ValueId x = n.Input(0);
  const ValueId y = n.Add(normalize, {x, n.Input(1), n.OptionalInput(2)});
  if (n.output_count() == 1) return {y};
  const Moments moments = MomentsOf(n, n.Widened(x), n.AxesFrom(x, normalize.first_axis));
  const ValueId inverse =
      n.Apply(UnaryKind::kReciprocal, Deviation(n, moments.variance, normalize.epsilon));
  return {y, n.Converted(moments.mean, stash), n.Converted(inverse, stash)};
}

ValueIds LowerRMSNormalization(NodeContext& n) {
  ReadStashType(n);
  const Normalize normalize = {n.Int("axis", -1), ReadEpsilon(n), /*center=*/false};
  const ValueId x = n.Input(0);
  const ValueId scale = n.Input(1);
  if (n.type(x) == n.type(scale)) return {n.Add(normalize, {x, scale})};
  return {n.Times(n.Converted(n.Add(normalize, {x}), n.type(scale)), scale)};
}

ValueIds LowerInstanceNormalization(NodeContext& n) {
  const ValueId x = n.Input(0);
  return {n.Add(Normalize{.first_axis = 2, .epsilon = ReadEpsilon(n)},
                {x, n.AlongAxis(n.Input(1), x, 1), n.AlongAxis(n.Input(2), x, 1)})};
}

ValueIds LowerGroupNormalization(NodeContext& n) {
  ReadStashType(n);
  const auto group_count = n.Required<int64_t>("num_groups");
  n.Check(group_count > 0, "num_groups must be positive");
  const ValueId x = n.Input(0);
  const ValueId groups = n.List({group_count});
  const ValueId grouped =
      n.Reshaped(x, {n.Size(x, 0), groups, n.Over(n.Size(x, 1), groups), n.Sizes(x, 2, kToEnd)});
  // Opset 18 has a scale and a bias for each group, and later ones for each channel.
  const auto parameter = [&](int index) {
    return n.AlongAxis(n.Reshaped(n.Input(index), {groups, n.List({-1})}), grouped, 2);
  };
  const ValueId y = n.Add(Normalize{.first_axis = 2, .epsilon = ReadEpsilon(n)},
                          {grouped, parameter(1), parameter(2)});
  return {n.Reshaped(y, {n.Sizes(x)})};
}

ValueIds LowerLpNormalization(NodeContext& n) {
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) n.Refuse(Unsupported("unsupported p of ", p));
  const ValueId x = n.Widened(n.Input(0));
  const ValueId powers = p == 1 ? n.Apply(UnaryKind::kAbs, x) : n.Times(x, x);
  const ValueId sum = n.Reduced(ReduceKind::kSum, powers, n.List({n.Int("axis", -1)}));
  const ValueId norm = p == 1 ? sum : n.Apply(UnaryKind::kSqrt, sum);
  // Zeros stay zeros.
  const ValueId divisor =
      n.Where(n.Apply(BinaryKind::kEqual, norm, n.Like(x, 0)), n.Like(x, 1), norm);
  return {n.Converted(n.Over(x, divisor), n.type(n.Input(0)))};
}

ValueIds LowerLRN(NodeContext& n) {
  const auto size = n.Required<int64_t>("size");
  LocalResponseNorm norm = {
      .bias = n.Float("bias", 1), .alpha = n.Float("alpha", 1e-4F), .beta = n.Float("beta", 0.75F)};
  if (!n.Check(size > 0, "size must be positive")) return {};
  norm.channels_before = (size - 1) / 2;
  norm.channels_after = size / 2;
  norm.alpha /= static_cast<float>(size);
  const int rank = n.Rank(n.Input(0));
  return {n.ChannelsFirst(n.Add(norm, {n.ChannelsLast(n.Input(0), rank)}), rank)};
}

}  // namespace

OperatorTable NormalizationOperators() {
  return {
      {"BatchNormalization", LowerBatchNormalization},
      {"GroupNormalization", LowerGroupNormalization},
      {"InstanceNormalization", LowerInstanceNormalization},
      {"LRN", LowerLRN},
      {"LayerNormalization", LowerLayerNormalization},
      {"LpNormalization", LowerLpNormalization},
      {"RMSNormalization", LowerRMSNormalization},
  };
}

}  // namespace tenon::onnx
