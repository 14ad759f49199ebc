#include "runtime/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "runtime/base/status.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

std::optional<TensorShape> ConvertShape(const TensorShape& actual, const TensorInfo& declared) {
  if (ShapeFits(declared.shape, actual)) return actual;
  TensorShape batched = actual;
  batched.insert(batched.begin(), 1);
  if (ShapeFits(declared.shape, batched)) return batched;
  if (actual.size() == 1 && ByteSize(declared.type, declared.shape).ok() &&
      actual[0] == NumElements(declared.shape)) {
    return declared.shape;
  }
  return std::nullopt;
}

// What the caller has to decide before `from` can be given as `declared`, if anything.
std::optional<absl::string_view> WhyTypeIsAmbiguous(DataType from, const TensorInfo& declared) {
  const auto is_wide_integer = [](DataType type) { return IsInteger(type) && SizeOf(type) >= 4; };
  if (from == declared.type) return std::nullopt;
  if (declared.quantization) {
    return "the input is quantised, and these could be real values or raw codes";
  }
  if (IsFloat(from) && IsFloat(declared.type)) return std::nullopt;
  if (is_wide_integer(from) && is_wide_integer(declared.type)) return std::nullopt;
  if (IsInteger(from) && SizeOf(from) == 1 && IsFloat(declared.type)) {
    return "8-bit data could be pixels that need normalising";
  }
  return "only float widths, and integer widths of 32 bits or more, are converted";
}

// Each converts its elements and returns how many of them, from the first, kept their value.
size_t ConvertFloats(const ConstTensor& from, const Tensor& to) {
  const std::vector<double> before = ToDoubles(from);
  StoreDoubles(before, to);
  const auto same = [](double a, double b) { return std::isinf(a) == std::isinf(b); };
  return std::ranges::mismatch(before, ToDoubles(to), same).in1 - before.begin();
}

size_t ConvertIntegers(const ConstTensor& from, const Tensor& to) {
  const std::vector<int64_t> before = ToIntegers(from);
  StoreIntegers(before, to);
  const bool same_sign = IsUnsigned(from.type()) == IsUnsigned(to.type());
  const auto same = [&](int64_t a, int64_t b) { return a == b && (same_sign || a >= 0); };
  return std::ranges::mismatch(before, ToIntegers(to), same).in1 - before.begin();
}

// Works in blocks, so that the wide values in between stay in the cache and outside the budget.
absl::Status ConvertInBlocks(const OwnedTensor& from, const OwnedTensor& to) {
  constexpr int64_t kBlockElements = 2048;
  for (int64_t start = 0; start < from.num_elements(); start += kBlockElements) {
    const int64_t count = std::min(kBlockElements, from.num_elements() - start);
    const auto block = [&](const OwnedTensor& whole) {
      const size_t size = SizeOf(whole.type());
      return *Tensor::Create({{count}, whole.type()},
                             whole.mutable_bytes().subspan(start * size, count * size));
    };
    const size_t kept =
        (IsFloat(to.type()) ? ConvertFloats : ConvertIntegers)(block(from), block(to));
    if (kept < count) {
      return Invalid("element ", start + kept, " of the ", DataTypeName(from.type()),
                     " array does not fit in ", DataTypeName(to.type()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OwnedTensor> ConvertTensor(const OwnedTensor& tensor, const TensorInfo& declared,
                                          MemoryBudget* budget) {
  const auto refuse = [&](const auto&... why) {
    return Invalid("expected ", declared.ToString(), ", but got ", tensor.info().ToString(),
                   why...);
  };
  const std::optional<TensorShape> shape = ConvertShape(tensor.shape(), declared);
  if (!shape) return refuse();
  if (const auto why = WhyTypeIsAmbiguous(tensor.type(), declared)) return refuse(": ", *why);

  TensorInfo info = {*shape, declared.type, declared.quantization};
  if (tensor.type() == declared.type) return OwnedTensor::Create(std::move(info), tensor.buffer());
  TENON_ASSIGN_OR_RETURN(OwnedTensor converted, OwnedTensor::Allocate(std::move(info), budget));
  TENON_RETURN_IF_ERROR(ConvertInBlocks(tensor, converted));
  return converted;
}

}  // namespace tenon
