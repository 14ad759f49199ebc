#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/dim.h"
#include "runtime/tensor/tensor.h"

namespace tenon {

// The most elements that shape arithmetic follows in one tensor.
inline constexpr int64_t kMaxSymbolicElements = 64;

// What is known of a value before it is computed.
struct Fact {
  DataType type = DataType::kFloat32;
  Dims shape;
  bool has_rank = true;
  std::optional<OwnedTensor> constant;
  // The contents of a small integer or bool tensor that is computed from shapes.
  std::optional<Dims> elements;

  // kDynamic becomes an unknown dimension.
  static Fact Of(const TensorInfo& info);
  static Fact OfConstant(OwnedTensor tensor);
  static Fact OfUnknownRank(DataType type) { return {.type = type, .has_rank = false}; }

  int rank() const { return static_cast<int>(shape.size()); }
  // Whether every dimension is a number, as it is for the facts that Op::Prepare gets.
  bool is_concrete() const;
  // These give kDynamic for a dimension that is not a number.
  TensorShape sizes() const;
  TensorInfo info() const { return {sizes(), type}; }
  // Only if is_concrete().
  int64_t num_elements() const { return NumElements(sizes()); }

  // The contents of a small tensor that is not float, with unknown elements where need be.
  std::optional<Dims> Elements() const;
  // The contents of a constant.
  std::optional<std::vector<int64_t>> Integers() const;
  std::optional<std::vector<double>> Doubles() const;
  // The value of a constant of one element.
  std::optional<double> Scalar() const;

  // "float32 [s1,3]"
  std::string ToString() const;
};

}  // namespace tenon
