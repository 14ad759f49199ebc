// The arithmetic of a float32 model's convolutions and matrix products with constant weights. At a
// reduced precision their operands are rounded to 16 bits; tensors stay float32 between operators.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tenon {

enum class Precision : uint8_t {
  kFloat32,
  kBfloat16,  // 8 significant bits and float32's range. Sums are float32.
  kFloat16,   // 11 significant bits, up to 65,504. Short runs of a sum are float16 too.
};

// "fp32", "bf16" and "fp16", in the order of the enum.
std::vector<std::string> PrecisionNames();
std::string PrecisionName(Precision precision);
absl::StatusOr<Precision> ParsePrecision(absl::string_view name);

// Whether there are kernels for it on this CPU, at ActiveIsa(). If not, networks run in float32.
bool IsAvailable(Precision precision);
// What to tell a user who asked for one that is not.
std::string DescribeUnavailable(Precision precision);

}  // namespace tenon
