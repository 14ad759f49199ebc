// The one copy beneath transposing, slicing, broadcasting, joining and padding: a box of elements
// from one strided layout to another. Axes are merged and the inner loop is chosen once, up front.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon {

class ThreadPool;

class StridedCopy {
 public:
  // In elements. A source stride may be 0 or negative; the target's fall from axis to axis.
  struct Layout {
    std::span<const int64_t> strides;
    int64_t offset = 0;
  };
  StridedCopy(size_t element_size, std::span<const int64_t> shape, Layout source, Layout target);

  void operator()(const void* source, void* target, ThreadPool* pool) const;

  // Whether it is one plain memcpy, from source_offset() bytes in.
  bool is_contiguous() const { return outer_.empty() && rows_.size == 1 && columns_.size == 1; }
  size_t source_offset() const { return source_offset_; }

  // Strides in bytes.
  struct Axis {
    int64_t size = 1;
    int64_t source = 0;
    int64_t target = 0;
  };
  using PlaneFunction = void (*)(const std::byte* source, std::byte* target, Axis rows,
                                 Axis columns, size_t block);

 private:
  void CopyStrips(const std::byte* source, std::byte* target, int64_t begin, int64_t end) const;

  size_t block_;  // Bytes that lie together in both layouts.
  int64_t source_offset_;
  int64_t target_offset_;
  std::vector<Axis> outer_;
  Axis rows_;
  Axis columns_;
  PlaneFunction copy_plane_ = nullptr;
  int64_t strip_rows_ = 1;
  int64_t strips_per_plane_ = 1;
  int64_t strips_ = 0;
};

}  // namespace tenon
