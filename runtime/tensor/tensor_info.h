// What a tensor is, apart from its bytes: shape, element type and quantisation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "runtime/tensor/data_type.h"

namespace tenon {

// In a network's declared shapes, a dimension that each call chooses.
inline constexpr int64_t kDynamic = -1;
inline constexpr size_t kMaxRank = 32;

// Dimensions from the outermost in; elements are row-major. Empty for a scalar.
using TensorShape = absl::InlinedVector<int64_t, 6>;

// "[1,224,224,3]", with "?" for kDynamic.
std::string ShapeToString(std::span<const int64_t> shape);

// The product of dimensions that ByteSize has accepted.
int64_t NumElements(std::span<const int64_t> shape);

// The one way from a shape to bytes. Refuses a negative dimension, too high a rank and overflow,
// even where another dimension is 0.
absl::StatusOr<size_t> ByteSize(DataType type, std::span<const int64_t> shape);

// Whether `actual` is one of the shapes that `declared`, which may hold kDynamic, stands for.
bool ShapeFits(std::span<const int64_t> declared, std::span<const int64_t> actual);

// real = scale * (code - offset): one pair for the tensor, or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> offsets;
  int axis = 0;

  bool operator==(const Quantization&) const = default;
};

struct TensorInfo {
  TensorShape shape;
  DataType type = DataType::kFloat32;
  std::shared_ptr<const Quantization> quantization;  // Null for plain numbers.

  bool is_dynamic() const;
  // "float32 [1,224,224,3]"
  std::string ToString() const;
};

}  // namespace tenon
