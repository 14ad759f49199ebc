#include "client/cli/files/quantize.h"

#include <cmath>

#include "runtime/base/status.h"
#include "runtime/tensor/elements.h"

namespace tenon::cli {
namespace {

// Calls `change(value, scale, offset)` on each value of a tensor of `shape`.
template <typename Change>
absl::Status ForEachWithScale(std::vector<double>& values, const TensorShape& shape,
                              const Quantization& quantization, const Change& change) {
  const size_t pairs = quantization.scales.size();
  const size_t axis = quantization.axis;
  if (pairs == 0 || pairs != quantization.offsets.size() ||
      (pairs > 1 && (axis >= shape.size() || shape[axis] != pairs))) {
    return Invalid("its ", pairs, " scales do not fit the shape ", ShapeToString(shape));
  }
  const int64_t run = pairs > 1 ? NumElements(std::span(shape).subspan(axis + 1)) : 1;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t pair = i / run % pairs;
    change(values[i], quantization.scales[pair], static_cast<double>(quantization.offsets[pair]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OwnedTensor> Quantize(const ConstTensor& real, const TensorInfo& coded,
                                     int64_t& clamped) {
  std::vector<double> values = ToDoubles(real);
  TENON_RETURN_IF_ERROR(ForEachWithScale(
      values, real.shape(), *coded.quantization, [](double& value, float scale, double offset) {
        value = std::nearbyint(static_cast<float>(value) / scale) + offset;
      }));
  TENON_ASSIGN_OR_RETURN(OwnedTensor codes,
                         OwnedTensor::Allocate({real.shape(), coded.type, coded.quantization}));
  StoreDoubles(values, codes);
  const std::vector<double> stored = ToDoubles(codes);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) return Invalid("element ", i, " is NaN, which has no code");
    // The top of a range such as -1..1 is one step past the last code by design.
    if (std::abs(values[i] - stored[i]) > 1) ++clamped;
  }
  return codes;
}

absl::StatusOr<OwnedTensor> Dequantize(const OwnedTensor& tensor) {
  if (!tensor.info().quantization) return tensor;
  std::vector<double> values = ToDoubles(tensor);
  TENON_RETURN_IF_ERROR(ForEachWithScale(
      values, tensor.shape(), *tensor.info().quantization,
      [](double& value, float scale, double offset) { value = scale * (value - offset); }));
  return TensorOfDoubles(DataType::kFloat32, tensor.shape(), values);
}

}  // namespace tenon::cli
