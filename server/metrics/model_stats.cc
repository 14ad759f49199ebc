#include "server/metrics/model_stats.h"

#include <algorithm>
#include <span>

namespace tenon {
namespace {

using LiveHistogram = ModelCounts<std::atomic<uint64_t>>::Histogram;

void Increase(std::atomic<uint64_t>& count, uint64_t amount) {
  count.fetch_add(amount, std::memory_order_relaxed);
}

void Observe(LiveHistogram& histogram, std::span<const uint64_t> bounds, uint64_t value) {
  Increase(histogram.buckets[std::ranges::lower_bound(bounds, value) - bounds.begin()], 1);
  Increase(histogram.sum, value);
}

void Accumulate(const LiveHistogram& from, ModelStats::Totals::Histogram& to) {
  for (size_t i = 0; i < from.buckets.size(); ++i) to.buckets[i] += from.buckets[i];
  to.sum += from.sum;
}

}  // namespace

void ModelStats::RecordSuccess(std::chrono::steady_clock::time_point arrival,
                               std::chrono::steady_clock::time_point now, const Timing& timing,
                               int64_t rows) {
  Shard& shard = OwnShard();
  Increase(shard.requests[static_cast<size_t>(absl::StatusCode::kOk)], 1);
  Observe(shard.total, kNanosecondBounds, (now - arrival).count());
  Observe(shard.queue, kNanosecondBounds, timing.queue.count());
  Observe(shard.compute, kNanosecondBounds, timing.compute.count());
  Increase(shard.rows, rows);
  shard.last_success.store(now.time_since_epoch().count(), std::memory_order_relaxed);
}

void ModelStats::RecordFailure(absl::StatusCode code, std::chrono::nanoseconds total) {
  Shard& shard = OwnShard();
  Increase(shard.requests[static_cast<size_t>(code)], 1);
  Increase(shard.failed_nanoseconds, total.count());
}

void ModelStats::RecordRun(int requests) {
  Observe(OwnShard().batch_size, kBatchSizeBounds, requests);
}

ModelStats::Totals ModelStats::Read() const {
  Totals totals;
  for (const Shard& shard : shards_) {
    for (size_t code = 0; code < kStatusCodes; ++code)
      totals.requests[code] += shard.requests[code];
    Accumulate(shard.total, totals.total);
    Accumulate(shard.queue, totals.queue);
    Accumulate(shard.compute, totals.compute);
    Accumulate(shard.batch_size, totals.batch_size);
    totals.failed_nanoseconds += shard.failed_nanoseconds;
    totals.rows += shard.rows;
    totals.last_success = std::max<uint64_t>(totals.last_success, shard.last_success);
  }
  return totals;
}

ModelStats::Shard& ModelStats::OwnShard() {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t thread = threads++;
  return shards_[thread % shards_.size()];
}

}  // namespace tenon
