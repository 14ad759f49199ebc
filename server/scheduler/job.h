#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "runtime/tensor/binding.h"
#include "server/base/clock.h"
#include "server/metrics/model_stats.h"

namespace tenon {

// One request, as the scheduler sees it. From Submit until it is given back, its owner may do
// nothing with it but pass it to Cancel or Withdraw.
class Job {
 public:
  virtual ~Job() = default;

  // One for each of the network's inputs, in order.
  std::vector<OwnedTensor> inputs;
  std::vector<BindingId> wanted;
  // The lowest goes first.
  uint64_t priority = 0;
  Clock::time_point start_by = kNever;
  Clock::time_point finish_by = kNever;

  absl::Status status;
  // One for each of `wanted`.
  std::vector<OwnedTensor> outputs;
  Timing timing;

  size_t input_bytes() const {
    size_t bytes = 0;
    for (const OwnedTensor& input : inputs) bytes += input.bytes().size();
    return bytes;
  }

 private:
  friend class Batch;
  friend class ModelQueue;
  friend class Scheduler;
  friend class Team;

  // Gives the job back, on one of the pool's threads.
  virtual void Done() = 0;

  std::atomic<bool> cancelled_ = false;
  Clock::time_point submitted_;
  size_t team_ = 0;
  // It was in a batch that failed, and may be the cause.
  bool runs_alone_ = false;
  // Set while it waits.
  std::optional<std::multimap<uint64_t, Job*>::iterator> place_;
};

inline absl::Status QueueTimeout() {
  return absl::DeadlineExceededError("the request's timeout expired while it waited for a thread");
}

}  // namespace tenon
