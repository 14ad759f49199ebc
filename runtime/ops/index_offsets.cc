#include "runtime/ops/index_offsets.h"

#include <array>

#include "runtime/ops/rules.h"

namespace tenon {

absl::StatusOr<Dims> IndexOffsets::Infer(const Fact& x, const Fact& indices,
                                         std::optional<int64_t> axis) {
  if (indices.type != DataType::kInt32) {
    TENON_RETURN_IF_ERROR(ExpectType(indices, DataType::kInt64, "the indices"));
  }
  const auto misfit = [&] {
    return Invalid("indices of ", ToString(indices.shape), " do not fit ", ToString(x.shape));
  };
  if (indices.rank() == 0) return misfit();
  Dims shape = indices.shape;
  if (axis) {
    TENON_ASSIGN_OR_RETURN(const int indexed, ResolveAxis(*axis, x.rank()));
    if (indices.rank() != x.rank()) return misfit();
    for (int i = 0; i < x.rank(); ++i) {
      const Dim spare = x.shape[i] - shape[i];
      if (i != indexed && spare.is_number() && spare.number() < 0) return misfit();
    }
    return shape;
  }
  const Dim depth = shape.back();
  shape.pop_back();
  if (!depth.is_number()) return shape;  // All that is known until a plan is made.
  if (depth.number() > x.rank()) return misfit();
  shape.insert(shape.end(), x.shape.begin() + depth.number(), x.shape.end());
  return shape;
}

IndexOffsets::IndexOffsets(TensorShape x, const TensorInfo& indices, std::optional<int64_t> axis)
    : shape_(std::move(x)), strides_(StridesOf(shape_)), indices_(indices) {
  const std::span<const int64_t> sizes = indices.shape;
  if (axis) {
    axis_ = PositiveAxis(*axis, static_cast<int>(shape_.size()));
    count_ = NumElements(sizes);
  } else {
    count_ = NumElements(sizes.first(sizes.size() - 1));
    slice_size_ = NumElements(std::span(shape_).subspan(sizes.back()));
  }
}

template <typename Index>
absl::Status IndexOffsets::OfElements(const Index* indices, int64_t* offsets) const {
  const int last = static_cast<int>(shape_.size()) - 1;
  const int64_t size = shape_[*axis_];
  const int64_t stride = strides_[*axis_];
  const int64_t row_size = indices_.shape[last];
  const int64_t column_stride = *axis_ == last ? 0 : 1;
  std::array<int64_t, kMaxRank> position = {};
  for (int64_t row = 0; row < count_; row += row_size) {
    int64_t start = 0;
    for (int i = 0; i < last; ++i) start += i == *axis_ ? 0 : position[i] * strides_[i];
    for (int64_t column = 0; column < row_size; ++column) {
      const int64_t index = indices[row + column];
      if (index < -size || index >= size) return ResolveIndex(index, size).status();
      offsets[row + column] =
          start + column * column_stride + (index < 0 ? index + size : index) * stride;
    }
    for (int i = last - 1; i >= 0; --i) {
      if (++position[i] < indices_.shape[i]) break;
      position[i] = 0;
    }
  }
  return absl::OkStatus();
}

template <typename Index>
absl::Status IndexOffsets::OfSlices(const Index* indices, int64_t* offsets) const {
  const int64_t depth = indices_.shape.back();
  for (int64_t slice = 0; slice < count_; ++slice) {
    offsets[slice] = 0;
    for (int64_t i = 0; i < depth; ++i) {
      TENON_ASSIGN_OR_RETURN(const int64_t index, ResolveIndex(*indices++, shape_[i]));
      offsets[slice] += index * strides_[i];
    }
  }
  return absl::OkStatus();
}

absl::Status IndexOffsets::Compute(const void* indices, int64_t* offsets) const {
  const auto compute = [&](const auto* typed) {
    return axis_ ? OfElements(typed, offsets) : OfSlices(typed, offsets);
  };
  return indices_.type == DataType::kInt32 ? compute(static_cast<const int32_t*>(indices))
                                           : compute(static_cast<const int64_t*>(indices));
}

}  // namespace tenon
