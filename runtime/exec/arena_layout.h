#pragma once

#include <cstddef>
#include <map>

namespace tenon {

// Places blocks in one arena, in the order that a run needs and frees them. Each is aligned, and
// is followed by padding of its own.
class ArenaLayout {
 public:
  // The block's offset.
  size_t Take(size_t bytes);
  void Return(size_t offset, size_t bytes);

  size_t size() const { return size_; }

 private:
  std::map<size_t, size_t> gaps_;  // Lengths by offset. No two touch.
  size_t size_ = 0;
};

}  // namespace tenon
