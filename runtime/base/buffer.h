// Reference-counted bytes that vector code can use directly: a fresh buffer starts on a cache line,
// and kTailPadding readable bytes follow every buffer, so a kernel needs no special last load.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/base/memory_budget.h"

namespace tenon {

inline constexpr size_t kAlignment = 64;
inline constexpr size_t kTailPadding = 64;

// Copies share the same bytes.
class Buffer {
 public:
  Buffer() = default;

  // Uninitialised bytes. They count against `budget`, which must outlive them, until the last copy
  // is gone.
  static absl::StatusOr<Buffer> Allocate(size_t size, MemoryBudget* budget = nullptr);
  static absl::StatusOr<Buffer> CopyOf(std::span<const std::byte> bytes,
                                       MemoryBudget* budget = nullptr);

  // A part that keeps the whole alive. The range must lie inside this buffer.
  Buffer Slice(size_t offset, size_t size) const;
  // Whether it is a slice that keeps far more than itself alive.
  bool is_small_part() const { return whole_size_ > size_ + size_ / 8; }

  // Maps the pages of a large new buffer at once, which is cheaper than a fault for each.
  void Prefault() const;

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data(), size_}; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  Buffer(std::shared_ptr<std::byte> data, size_t size, size_t whole_size)
      : data_(std::move(data)), size_(size), whole_size_(whole_size) {}

  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
  size_t whole_size_ = 0;
};

}  // namespace tenon
