#include "runtime/ops/codes.h"

#include <cmath>

#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {

absl::Status CheckCodes(const Affine& affine) {
  if (affine.type != DataType::kInt8 && affine.type != DataType::kInt16) {
    return Invalid("codes must be int8 or int16, but are ", DataTypeName(affine.type));
  }
  if (!std::isfinite(affine.scale) || affine.scale <= 0) {
    return Invalid("a quantisation scale cannot be ", affine.scale);
  }
  if (SaturateTo(affine.type, affine.zero_point) != affine.zero_point) {
    return Invalid("a zero point of ", DataTypeName(affine.type), " cannot be ", affine.zero_point);
  }
  return absl::OkStatus();
}

absl::Status CheckCodes(const std::optional<Requantization>& quantization, const Fact& input) {
  if (!quantization) return absl::OkStatus();
  TENON_RETURN_IF_ERROR(CheckCodes(quantization->input));
  TENON_RETURN_IF_ERROR(CheckCodes(quantization->output));
  return ExpectType(input, quantization->input.type, "the input");
}

std::vector<double> DecodeReals(const ConstTensor& codes, const Affine& affine) {
  std::vector<double> reals = ToDoubles(codes);
  for (double& value : reals) value = (value - affine.zero_point) * affine.scale;
  return reals;
}

void EncodeReals(std::vector<double> reals, const Affine& affine, const Tensor& codes) {
  for (double& value : reals) value = NearestCode(value / affine.scale, affine.zero_point);
  StoreDoubles(reals, codes);
}

std::vector<double> ReadReals(const ConstTensor& input,
                              const std::optional<Requantization>& quantization) {
  return quantization ? DecodeReals(input, quantization->input) : ToDoubles(input);
}

void WriteReals(std::vector<double> reals, const std::optional<Requantization>& quantization,
                const Tensor& output) {
  if (quantization) {
    EncodeReals(std::move(reals), quantization->output, output);
  } else {
    StoreDoubles(reals, output);
  }
}

}  // namespace tenon
