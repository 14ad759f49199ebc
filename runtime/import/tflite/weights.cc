#include "runtime/import/tflite/weights.h"

#include <algorithm>

#include "runtime/tensor/elements.h"

namespace tenon::tflite {

WeightScales ScalesOf(Lowering& n, const TensorSpec& weights, int channel_axis) {
  const auto& [scales, offsets, axis] = *weights.info.quantization;
  if (weights.is_per_axis() && axis != channel_axis) {
    n.Fail(Unsupported("weights quantised along axis ", axis, " are not supported, only along ",
                       channel_axis));
  }
  if (!n.Check(n.scope().import().file.Charge(std::ssize(scales)))) return {{1}, {0}};
  return {scales, {offsets.begin(), offsets.end()}};
}

ValueId Scaled(Lowering& n, ValueId integers, float factor, const std::vector<float>& scales) {
  std::vector<double> steps(scales.begin(), scales.end());
  for (double& step : steps) step *= factor;
  return n.Combine(
      BinaryKind::kMul, n.Converted(integers, DataType::kFloat32),
      n.builder().Constant(TensorOfDoubles(DataType::kFloat32, {std::ssize(steps)}, steps)));
}

ValueId RealBias(Lowering& n, int input, const TensorSpec& x,
                 const std::vector<float>& weight_scales) {
  const ValueId bias = n.Raw(input);
  if (bias == kNoValue) return bias;
  const DataType type = n.fact(bias).type;
  if (type == DataType::kFloat16 && x.info.type == DataType::kFloat32) {
    return n.Converted(bias, DataType::kFloat32);
  }
  if (!IsInteger(type) || !x.is_quantized() || weight_scales.empty()) return bias;
  return Scaled(n, bias, x.info.quantization->scales[0], weight_scales);
}

absl::Status CheckSymmetricWeights(const TensorSpec& weights) {
  if (weights.info.type != DataType::kInt8) {
    return Unsupported("weights of type ", DataTypeName(weights.info.type),
                       " are not supported here, only int8");
  }
  const std::vector<int64_t>& offsets = weights.info.quantization->offsets;
  if (std::ranges::count(offsets, 0) != std::ssize(offsets)) {
    return Unsupported("weights with a zero point are not supported here");
  }
  return absl::OkStatus();
}

}  // namespace tenon::tflite
