// The jobs that wait for one model in one team, and the choice of which run next. It has no threads
// and no clock; the team guards it.
#pragma once

#include <atomic>
#include <deque>
#include <limits>
#include <map>
#include <memory>

#include "server/scheduler/batch.h"
#include "server/scheduler/batch_advisor.h"
#include "server/scheduler/pace.h"

namespace tenon {

struct QueueLimits {
  // These two are for all the queues that share a ModelStats.
  size_t requests = 1024;
  // An empty queue takes a request of any size.
  size_t bytes = size_t{1} << 30;
  // Of a batch. 0 for a model whose requests must not be merged.
  int64_t merged_rows = std::numeric_limits<int64_t>::max();
  // A run shorter than this costs less than handing it to another thread.
  std::chrono::nanoseconds quick_run{0};
};

class alignas(kAlignment) ModelQueue {
 public:
  // Both must outlive it. `network` may be null if the queue is never given to a scheduler.
  ModelQueue(const Network* network, ModelStats& stats, QueueLimits limits)
      : network_(network), stats_(stats), limits_(limits) {}

  // UNAVAILABLE if the queue is full.
  absl::Status Add(Job& job);
  // Puts a job of a failed batch first, to run by itself.
  void Retry(Job& job);
  // False if it was not waiting.
  bool Remove(Job& job);

  // The jobs of the next run: the most urgent, and others like it where merging pays. It leaves a
  // share for each of the other `threads`. Jobs that are too late go to `expired`, with a status.
  Jobs Take(Clock::time_point now, int threads, Jobs& expired);

  // Whether the job can be expected to be a quick run, and the lone runs that this is judged by.
  // Neither needs guarding.
  bool IsQuick(const Job& job) const;
  void NoteSpeed(const Batch& batch);

  BatchAdvisor& advisor() { return advisor_; }

 private:
  friend class Scheduler;
  friend class Team;
  using Waiting = std::multimap<uint64_t, Job*>;

  void Insert(Job& job, Waiting::iterator place);
  absl::Status CheckInTime(const Job& job, Clock::time_point now) const;
  bool CrowdsOutOthers(const Job& first, Clock::time_point now) const;
  Jobs FindMergeable(Clock::time_point now, size_t most) const;
  bool has_work() const { return !waiting_.empty() || !paused_.empty(); }

  const Network* const network_;
  ModelStats& stats_;
  const QueueLimits limits_;

  Waiting waiting_;  // By priority, then arrival.
  BatchAdvisor advisor_;
  Pace pace_;
  // Inputs of fewer bytes than this have been quick to run.
  std::atomic<size_t> quick_below_ = 0;

  // The rest is the team's.
  std::deque<std::unique_ptr<Batch>> paused_;
  // The thread time that it has had, on the team's own scale.
  std::chrono::nanoseconds service_{0};
  std::atomic<int> jobs_ = 0;  // Waiting or running. Read without the lock.
};

}  // namespace tenon
