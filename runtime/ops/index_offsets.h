// Turns a tensor of indices into offsets, for the operators that gather or scatter by them.
#pragma once

#include <optional>

#include "runtime/graph/op.h"

namespace tenon {

// With an axis, the indices have x's rank and each stands for one element: the one at the index's
// own position, but for that axis. Without, their last axis spells out a slice of x.
class IndexOffsets {
 public:
  // The shape of all that the indices stand for.
  static absl::StatusOr<Dims> Infer(const Fact& x, const Fact& indices,
                                    std::optional<int64_t> axis);

  // For concrete shapes that Infer has accepted.
  IndexOffsets(TensorShape x, const TensorInfo& indices, std::optional<int64_t> axis);

  int64_t count() const { return count_; }
  // How many elements of x lie together at each offset.
  int64_t slice_size() const { return slice_size_; }

  // Writes count() offsets, in elements. An index out of range is an error.
  absl::Status Compute(const void* indices, int64_t* offsets) const;

 private:
  template <typename Index>
  absl::Status OfElements(const Index* indices, int64_t* offsets) const;
  template <typename Index>
  absl::Status OfSlices(const Index* indices, int64_t* offsets) const;

  TensorShape shape_;
  TensorShape strides_;
  TensorInfo indices_;
  std::optional<int> axis_;
  int64_t count_ = 0;
  int64_t slice_size_ = 1;
};

}  // namespace tenon
