#include "runtime/tensor/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tenon {
namespace {

template <typename To, typename From>
To ConvertElement(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return static_cast<To>(static_cast<bool>(value));
  } else if constexpr (std::is_class_v<From>) {
    return ConvertElement<To>(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool(value != 0);
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename Wide>
std::vector<Wide> WidenElements(const ConstTensor& tensor) {
  std::vector<Wide> wide(tensor.num_elements());
  VisitType(tensor.type(), [&]<typename T>(T) {
    std::ranges::transform(tensor.values<T>(), wide.begin(), ConvertElement<Wide, T>);
  });
  return wide;
}

template <typename Wide>
void NarrowElements(std::span<const Wide> wide, const Tensor& tensor) {
  assert(wide.size() == tensor.num_elements());
  VisitType(tensor.type(), [&]<typename T>(T) {
    std::ranges::transform(wide, tensor.mutable_values<T>().begin(), ConvertElement<T, Wide>);
  });
}

}  // namespace

std::vector<double> ToDoubles(const ConstTensor& tensor) { return WidenElements<double>(tensor); }

std::vector<int64_t> ToIntegers(const ConstTensor& tensor) {
  return WidenElements<int64_t>(tensor);
}

void StoreDoubles(std::span<const double> values, const Tensor& tensor) {
  NarrowElements(values, tensor);
}

void StoreIntegers(std::span<const int64_t> values, const Tensor& tensor) {
  NarrowElements(values, tensor);
}

OwnedTensor TensorOfDoubles(DataType type, TensorShape shape, const std::vector<double>& values) {
  OwnedTensor tensor = OwnedTensor::Allocate({std::move(shape), type}).value();
  StoreDoubles(values, tensor);
  return tensor;
}

OwnedTensor TensorOfIntegers(DataType type, TensorShape shape, const std::vector<int64_t>& values) {
  OwnedTensor tensor = OwnedTensor::Allocate({std::move(shape), type}).value();
  StoreIntegers(values, tensor);
  return tensor;
}

}  // namespace tenon
