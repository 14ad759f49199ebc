// Learns from a model's own runs how many waiting requests are worth merging. Sizes are powers of
// two, so that a network needs few plans.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace tenon {

class BatchAdvisor {
 public:
  // How many of `available` requests to run together: the size that has cost least for each byte,
  // or one that has yet to be measured. Now and then it is a neighbour, in case things changed.
  size_t Choose(size_t available);

  // A run of `requests` requests with `bytes` of input in all. Only runs with others waiting
  // compare fairly, since a lone run has the idle threads' help.
  void Record(size_t requests, size_t bytes, std::chrono::nanoseconds time);

  // The time of such a run, on the hopeful side; 0 unless ones just like it have been measured.
  std::chrono::nanoseconds Expected(size_t requests, size_t bytes) const;

 private:
  struct Cost {
    double nanoseconds_per_byte = 0;
    size_t last_bytes = 0;
    int64_t samples = 0;
  };

  bool MayDouble(size_t level) const;

  std::array<Cost, 6> costs_;  // Of 1, 2, 4, ... 32 requests.
  uint64_t choices_ = 0;
};

}  // namespace tenon
