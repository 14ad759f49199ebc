#include "runtime/ops/rules.h"

#include <algorithm>
#include <numeric>

namespace tenon {
namespace {

absl::Status Expect(bool holds, const Fact& fact, absl::string_view what,
                    absl::string_view wanted) {
  if (holds) return absl::OkStatus();
  return Invalid(what, " must be ", wanted, ", but is ", fact.ToString());
}

}  // namespace

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return Invalid("there is no axis ", axis, " in rank ", rank);
  return PositiveAxis(axis, rank);
}

absl::StatusOr<std::vector<int>> ResolveAxes(std::span<const int64_t> axes, int rank) {
  std::vector<int> resolved;
  for (const int64_t axis : axes) {
    TENON_ASSIGN_OR_RETURN(const int positive, ResolveAxis(axis, rank));
    if (std::ranges::count(resolved, positive) > 0) return Invalid("axis ", axis, " is repeated");
    resolved.push_back(positive);
  }
  return resolved;
}

absl::StatusOr<Dims> Broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& dim = result[result.size() - shorter.size() + i];
    const Dim& other = shorter[i];
    if (other == 1 || dim == other) continue;
    if (dim != 1 && !MayEqual(dim, other)) {
      return Invalid("shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    }
    if (dim == 1 || other.is_number()) {
      dim = other;
    } else if (!dim.is_number()) {
      dim = Dim();  // Either symbol may turn out to be 1.
    }
  }
  return result;
}

absl::Status ExpectType(const Fact& fact, DataType type, absl::string_view what) {
  return Expect(fact.type == type, fact, what, DataTypeName(type));
}

absl::Status ExpectInteger(const Fact& fact, absl::string_view what) {
  return Expect(IsInteger(fact.type), fact, what, "of an integer type");
}

absl::Status ExpectFloat(const Fact& fact, absl::string_view what) {
  return Expect(IsFloat(fact.type), fact, what, "of a float type");
}

absl::Status ExpectRank(const Fact& fact, int rank, absl::string_view what) {
  return Expect(!fact.has_rank || fact.rank() == rank, fact, what, absl::StrCat("of rank ", rank));
}

absl::Status ExpectOneElement(const Fact& fact, absl::string_view what) {
  return Expect(MayEqual(Product(fact.shape), 1), fact, what, "a single value");
}

TensorShape StridesOf(std::span<const int64_t> shape) {
  TensorShape strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

TensorShape BroadcastStrides(std::span<const int64_t> shape, int rank) {
  TensorShape strides = StridesOf(shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

int64_t Dot(std::span<const int64_t> index, std::span<const int64_t> strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

void ForEachIndex(std::span<const int64_t> shape,
                  absl::FunctionRef<void(std::span<const int64_t>)> visit) {
  TensorShape index(shape.size(), 0);
  for (int64_t left = NumElements(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

AroundAxis::AroundAxis(std::span<const int64_t> shape, int axis)
    : outer(NumElements(shape.first(axis))),
      size(shape[axis]),
      inner(NumElements(shape.subspan(axis + 1))) {}

absl::StatusOr<int64_t> ResolveIndex(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    return Invalid("an index is out of range for an axis of size ", size);
  }
  return index < 0 ? index + size : index;
}

}  // namespace tenon
