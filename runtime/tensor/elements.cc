#include "runtime/tensor/elements.h"

#include <algorithm>

#include "runtime/tensor/element_conversion.h"

namespace tenon {
namespace {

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
