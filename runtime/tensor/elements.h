// A tensor's elements as doubles or 64-bit integers, whatever its type. Plain code that is not
// on a fast path is written once over these, instead of once for each type.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace tenon {

std::vector<double> ToDoubles(const ConstTensor& tensor);

// A uint64 keeps its bits. A float is cut toward zero and saturates; NaN gives 0.
std::vector<int64_t> ToIntegers(const ConstTensor& tensor);

// `values` holds one for each element. A double is rounded to a float type, and goes to an integer
// type as in ToIntegers; an integer wraps around; a bool is whether the value is not 0.
void StoreDoubles(std::span<const double> values, const Tensor& tensor);
void StoreIntegers(std::span<const int64_t> values, const Tensor& tensor);

// Small tensors from values that the program itself supplies; a wrong count is a bug.
OwnedTensor TensorOfDoubles(DataType type, TensorShape shape, const std::vector<double>& values);
OwnedTensor TensorOfIntegers(DataType type, TensorShape shape, const std::vector<int64_t>& values);

}  // namespace tenon
