// Pieces that the rules and reference evaluations of elementwise operators share.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/graph/op.h"

namespace tenon {

// For each element of `to`, the position of the element of `from` that is broadcast to it.
std::vector<int64_t> BroadcastPositions(std::span<const int64_t> from, std::span<const int64_t> to);

template <typename T>
std::vector<T> BroadcastValues(const std::vector<T>& values, std::span<const int64_t> from,
                               std::span<const int64_t> to) {
  std::vector<T> spread;
  for (const int64_t position : BroadcastPositions(from, to)) spread.push_back(values[position]);
  return spread;
}

// Shape arithmetic: if an input has symbolic elements, sets each of the output's to `combine` of
// the inputs' elements at its place.
void CombineElements(Facts inputs, Fact& output, absl::FunctionRef<Dim(const Dims&)> combine);

// Compares two values of `type` as ToIntegers gives them.
inline bool IntegerLess(DataType type, int64_t a, int64_t b) {
  return type == DataType::kUint64 ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
}

// The nearest value of an integer type, cut toward zero, as ToIntegers gives it.
int64_t SaturateTo(DataType type, double value);

}  // namespace tenon
