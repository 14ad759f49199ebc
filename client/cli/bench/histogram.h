#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace tenon::cli {

// Durations in bounded memory, however many there are. A percentile is within 0.4% of the true
// one; the count, mean, least and greatest are exact.
class Histogram {
 public:
  using Duration = std::chrono::nanoseconds;

  void Add(Duration value);
  void Merge(const Histogram& other);

  int64_t count() const { return count_; }
  // These need a count above 0.
  Duration min() const { return min_; }
  Duration max() const { return max_; }
  Duration mean() const { return Duration(static_cast<int64_t>(sum_ / count_)); }
  // The least value that `percent` of all are at or below.
  Duration Percentile(double percent) const;

  int64_t CountUpTo(Duration limit) const;

 private:
  Duration ValueOf(size_t bucket) const;

  std::vector<int64_t> buckets_;
  int64_t count_ = 0;
  double sum_ = 0;
  Duration min_ = Duration::max();
  Duration max_ = Duration::zero();
};

}  // namespace tenon::cli
