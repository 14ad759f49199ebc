#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"

namespace tenon {

// Lays parts one after another in a block of memory, each aligned and with kTailPadding after it.
class ByteLayout {
 public:
  // Gives the part's offset.
  int64_t Add(int64_t bytes) {
    const int64_t offset = size_;
    if (bytes > 0) size_ += RoundUp(bytes + kTailPadding, kAlignment);
    return offset;
  }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

template <typename T>
T* PartAt(std::byte* block, int64_t offset) {
  return reinterpret_cast<T*>(block + offset);
}

}  // namespace tenon
