// A few of the pool's threads, with one lock and one queue for each model. A free thread turns to
// the model that has had the least time, and chooses again after each millisecond or so, at the end
// of an operator. So a busy model cannot starve another, and a short run slips into a long one.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/base/thread_pool.h"
#include "server/scheduler/model_queue.h"

namespace tenon {

// Thread-safe.
class alignas(kAlignment) Team {
 public:
  Team(ThreadPool& pool, int threads, MemoryBudget* budget, const RunOptions& limits)
      : pool_(pool), threads_(threads), budget_(budget), limits_(limits) {}

  // If it is OK, Job::Done will be called, unless the job is withdrawn. `queue` is for this team
  // alone.
  absl::Status Add(ModelQueue& queue, Job& job);
  // False if the job has started.
  bool Withdraw(ModelQueue& queue, Job& job);

  bool has_free_thread() const { return workers_.load(std::memory_order_relaxed) < threads_; }
  // Jobs for each thread, waiting or running.
  double load() const {
    return static_cast<double>(jobs_.load(std::memory_order_relaxed)) / threads_;
  }

 private:
  void Work();
  // These need the lock.
  std::unique_ptr<Batch> NextBatch(ModelQueue& queue, Jobs& finished);
  void Settle(ModelQueue& queue, std::unique_ptr<Batch> batch, Jobs& finished);
  void Count(ModelQueue& queue, int jobs);
  void UpdateReady(ModelQueue& queue);

  ThreadPool& pool_;
  const int threads_;
  MemoryBudget* const budget_;
  const RunOptions limits_;

  std::mutex mutex_;
  std::vector<ModelQueue*> ready_;  // Those with work.
  // That of the queue chosen last. One that was idle starts from here, with nothing saved up.
  std::chrono::nanoseconds service_{0};
  // Both change only under the lock.
  std::atomic<int> workers_ = 0;  // Threads in Work, or on their way.
  std::atomic<int> jobs_ = 0;
};

}  // namespace tenon
