#include "client/cli/bench/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::cli {
namespace {

// Each doubling is cut into 2^7 buckets of equal width.
constexpr int kStepBits = 7;

size_t BucketOf(uint64_t value) {
  const int shift = std::max(0, static_cast<int>(std::bit_width(value)) - kStepBits - 1);
  return (static_cast<size_t>(shift) << kStepBits) + (value >> shift);
}

}  // namespace

void Histogram::Add(Duration value) {
  value = std::max(value, Duration::zero());
  const size_t bucket = BucketOf(value.count());
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
  sum_ += static_cast<double>(value.count());
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
}

void Histogram::Merge(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Histogram::Duration Histogram::ValueOf(size_t bucket) const {
  const int shift = std::max(0, static_cast<int>(bucket >> kStepBits) - 1);
  const auto first = static_cast<int64_t>(bucket - (static_cast<size_t>(shift) << kStepBits))
                     << shift;
  return std::clamp(Duration(first + (int64_t{1} << shift) / 2), min_, max_);
}

Histogram::Duration Histogram::Percentile(double percent) const {
  // The small term keeps 99.9% of 1000 from rounding up to 1000.
  const double rank = std::max(1.0, std::ceil(percent / 100 * static_cast<double>(count_) - 1e-6));
  auto wanted = static_cast<int64_t>(rank);
  if (wanted >= count_) return max_;
  size_t bucket = 0;
  while ((wanted -= buckets_[bucket]) > 0) ++bucket;
  return ValueOf(bucket);
}

int64_t Histogram::CountUpTo(Duration limit) const {
  int64_t count = 0;
  for (size_t i = 0; i < buckets_.size() && ValueOf(i) <= limit; ++i) count += buckets_[i];
  return count;
}

}  // namespace tenon::cli
