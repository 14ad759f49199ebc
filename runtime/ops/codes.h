// Reference evaluations of quantised operators work on the real numbers that the codes stand for.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"

namespace tenon {

// That the type is int8 or int16, the scale positive and finite, and the zero point a code.
absl::Status CheckCodes(const Affine& affine);
// The same for both sides, if there are any, and that `input` holds the input's codes.
absl::Status CheckCodes(const std::optional<Requantization>& quantization, const Fact& input);

// Ties go to even, and NaN to the zero point. Storing the result saturates it.
inline double NearestCode(double quotient, double zero_point) {
  return (std::isnan(quotient) ? 0 : std::nearbyint(quotient)) + zero_point;
}

std::vector<double> DecodeReals(const ConstTensor& codes, const Affine& affine);
void EncodeReals(std::vector<double> reals, const Affine& affine, const Tensor& codes);

// For an operator that may be quantised: as above if it is, else ToDoubles and StoreDoubles.
std::vector<double> ReadReals(const ConstTensor& input,
                              const std::optional<Requantization>& quantization);
void WriteReals(std::vector<double> reals, const std::optional<Requantization>& quantization,
                const Tensor& output);

}  // namespace tenon
