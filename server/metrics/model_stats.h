// What is counted about one model. Recording takes no lock and looks nothing up: each thread adds
// to a shard of its own, and a reader sums them.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "runtime/base/buffer.h"

namespace tenon {

// The upper bounds of a histogram's buckets. One more takes the rest.
inline constexpr std::array<uint64_t, 20> kNanosecondBounds = {
    10'000,        25'000,        50'000,        100'000,        250'000,
    500'000,       1'000'000,     2'500'000,     5'000'000,      10'000'000,
    25'000'000,    50'000'000,    100'000'000,   250'000'000,    500'000'000,
    1'000'000'000, 2'500'000'000, 5'000'000'000, 10'000'000'000, 30'000'000'000};
inline constexpr std::array<uint64_t, 6> kBatchSizeBounds = {1, 2, 4, 8, 16, 32};

inline constexpr size_t kStatusCodes = static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

// How a request that ran spent its time.
struct Timing {
  std::chrono::nanoseconds queue{0};
  std::chrono::nanoseconds compute{0};
  int batch_size = 0;
};

template <typename Count>
struct ModelCounts {
  struct Histogram {
    std::array<Count, kNanosecondBounds.size() + 1> buckets = {};
    Count sum = 0;
  };

  std::array<Count, kStatusCodes> requests = {};
  // These three are of the requests that succeeded.
  Histogram total;
  Histogram queue;
  Histogram compute;
  Histogram batch_size;  // One entry for each run.
  Count failed_nanoseconds = 0;
  Count rows = 0;
  Count last_success = 0;  // The steady clock's nanoseconds.
};

class ModelStats {
 public:
  using Totals = ModelCounts<uint64_t>;

  void RecordSuccess(std::chrono::steady_clock::time_point arrival,
                     std::chrono::steady_clock::time_point now, const Timing& timing, int64_t rows);
  void RecordFailure(absl::StatusCode code, std::chrono::nanoseconds total = {});
  void RecordRun(int requests);
  void AddWaiting(int64_t requests, int64_t bytes) {
    waiting_.fetch_add(requests, std::memory_order_relaxed);
    waiting_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  }

  Totals Read() const;
  int64_t waiting() const { return waiting_.load(std::memory_order_relaxed); }
  int64_t waiting_bytes() const { return waiting_bytes_.load(std::memory_order_relaxed); }

 private:
  struct alignas(kAlignment) Shard : ModelCounts<std::atomic<uint64_t>> {};

  Shard& OwnShard();

  std::array<Shard, 16> shards_;
  std::atomic<int64_t> waiting_ = 0;
  std::atomic<int64_t> waiting_bytes_ = 0;
};

}  // namespace tenon
