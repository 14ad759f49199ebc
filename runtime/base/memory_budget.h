#pragma once

#include <atomic>
#include <cstddef>

#include "absl/status/status.h"

namespace tenon {

// Bytes that many users draw from, so that together they stay under one limit. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  // RESOURCE_EXHAUSTED, with nothing taken, if the bytes are not free.
  absl::Status Reserve(size_t bytes);
  void Release(size_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }

 private:
  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace tenon
