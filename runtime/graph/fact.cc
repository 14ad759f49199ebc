#include "runtime/graph/fact.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "runtime/tensor/elements.h"

namespace tenon {

Fact Fact::Of(const TensorInfo& info) {
  Fact fact = {.type = info.type};
  for (const int64_t size : info.shape) fact.shape.push_back(size == kDynamic ? Dim() : Dim(size));
  return fact;
}

Fact Fact::OfConstant(OwnedTensor tensor) {
  Fact fact = Of(tensor.info());
  fact.constant = std::move(tensor);
  return fact;
}

bool Fact::is_concrete() const { return has_rank && std::ranges::all_of(shape, &Dim::is_number); }

TensorShape Fact::sizes() const {
  TensorShape numbers;
  for (const Dim& dim : shape) numbers.push_back(dim.is_number() ? dim.number() : kDynamic);
  return numbers;
}

std::optional<Dims> Fact::Elements() const {
  if (elements) return elements;
  if (IsFloat(type) || !is_concrete() || num_elements() > kMaxSymbolicElements) return std::nullopt;
  if (!constant) return Dims(num_elements());
  const std::vector<int64_t> numbers = ToIntegers(*constant);
  return Dims(numbers.begin(), numbers.end());
}

std::optional<std::vector<int64_t>> Fact::Integers() const {
  if (!constant) return std::nullopt;
  return ToIntegers(*constant);
}

std::optional<std::vector<double>> Fact::Doubles() const {
  if (!constant) return std::nullopt;
  return ToDoubles(*constant);
}

std::optional<double> Fact::Scalar() const {
  if (!constant || constant->num_elements() != 1) return std::nullopt;
  return ToDoubles(*constant)[0];
}

std::string Fact::ToString() const {
  return absl::StrCat(DataTypeName(type), " ", has_rank ? tenon::ToString(shape) : "of any rank");
}

}  // namespace tenon
