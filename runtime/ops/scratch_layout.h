#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"

namespace tenon {

// Where an array lies in a kernel's scratch.
template <typename T>
struct ScratchArray {
  std::span<T> In(std::byte* scratch) const {
    return {reinterpret_cast<T*>(scratch + offset), count};
  }

  size_t offset = 0;
  size_t count = 0;
};

// Lays aligned, padded arrays out one after another, as a kernel is prepared.
class ScratchLayout {
 public:
  // A size that no machine could provide is cut to another such size, so the sum cannot overflow.
  template <typename T>
  ScratchArray<T> Add(int64_t count) {
    constexpr int64_t kTooMany = int64_t{1} << 50;
    const ScratchArray<T> array = {bytes_, static_cast<size_t>(std::min(count, kTooMany))};
    bytes_ += RoundUp(array.count * sizeof(T) + kTailPadding, kAlignment);
    return array;
  }

  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace tenon
