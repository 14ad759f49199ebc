#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/graph/op.h"

namespace tenon {

// Pieces of shape rules and reference evaluations that operators share.

// `axis` in [0, rank), counting a negative one from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);
// The same for a list, which must not repeat an axis.
absl::StatusOr<std::vector<int>> ResolveAxes(std::span<const int64_t> axes, int rank);
// For an axis that Infer has accepted.
inline int PositiveAxis(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// As in NumPy.
absl::StatusOr<Dims> Broadcast(const Dims& a, const Dims& b);

// `what` names the operand in the error.
absl::Status ExpectType(const Fact& fact, DataType type, absl::string_view what);
absl::Status ExpectInteger(const Fact& fact, absl::string_view what);
absl::Status ExpectFloat(const Fact& fact, absl::string_view what);
absl::Status ExpectRank(const Fact& fact, int rank, absl::string_view what);
absl::Status ExpectOneElement(const Fact& fact, absl::string_view what);

// A count of multiply-adds. It stops at a number that nothing could run, where it might overflow.
inline int64_t CountWork(int64_t outputs, int64_t terms) {
  return static_cast<int64_t>(std::min(1e17, 1.0 * outputs * terms));
}

// Row-major, in elements.
TensorShape StridesOf(std::span<const int64_t> shape);
// The strides that read `shape` as if it were broadcast to `rank` dimensions.
TensorShape BroadcastStrides(std::span<const int64_t> shape, int rank);
int64_t Dot(std::span<const int64_t> index, std::span<const int64_t> strides);
// Calls `visit` with every index of `shape`, in row-major order.
void ForEachIndex(std::span<const int64_t> shape,
                  absl::FunctionRef<void(std::span<const int64_t>)> visit);

// A shape seen as three dimensions: those before an axis, the axis, and those after.
struct AroundAxis {
  AroundAxis(std::span<const int64_t> shape, int axis);
  int64_t outer;
  int64_t size;
  int64_t inner;
};

// `index` in [0, size), counting a negative one from the end. The error leaves the index out,
// since it may be a request's data.
absl::StatusOr<int64_t> ResolveIndex(int64_t index, int64_t size);

}  // namespace tenon
