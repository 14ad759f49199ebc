// Shares one pool of threads among the models. A free thread turns to the model that has had the
// least time, and chooses again after each millisecond or so, at the end of an operator. So a busy
// model cannot starve another, and a short run slips into a long one. Thread-safe.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/base/thread_pool.h"
#include "server/scheduler/model_queue.h"

namespace tenon {

struct SchedulerOptions {
  // For each run; only the limits on memory and output are used.
  RunOptions limits;
  // A run shorter than this costs less than handing it to another thread.
  std::chrono::nanoseconds quick_run{0};
};

class Scheduler {
 public:
  // The pool must finish its tasks before the scheduler is destroyed.
  Scheduler(ThreadPool& pool, MemoryBudget* budget, SchedulerOptions options)
      : pool_(pool), budget_(budget), options_(options) {}

  // Each of these three returns true if the caller has the job back, and Job::Done will not be
  // called. `queue` must last until its jobs are back.

  // A job comes straight back if it is refused, or was quick enough to run on this thread.
  bool Submit(ModelQueue& queue, Job& job);
  // Takes a job back if it has not started.
  bool Withdraw(ModelQueue& queue, Job& job);
  // Also stops its run at the next operator, unless other jobs share it.
  bool Cancel(ModelQueue& queue, Job& job);

 private:
  bool RunHere(ModelQueue& queue, Job& job);
  void NoteSpeed(ModelQueue& queue, const Batch& batch) const;
  void Work();
  // These need the lock.
  std::unique_ptr<Batch> NextBatch(ModelQueue& queue, Jobs& finished);
  void Settle(ModelQueue& queue, std::unique_ptr<Batch> batch, Jobs& finished);
  void UpdateReady(ModelQueue& queue);
  bool ClaimWorker();

  ThreadPool& pool_;
  MemoryBudget* const budget_;
  const SchedulerOptions options_;

  std::mutex mutex_;
  std::vector<ModelQueue*> ready_;  // Those with work.
  // The service of the queue chosen last. One that was idle starts from here, with nothing saved
  // up.
  std::chrono::nanoseconds service_{0};
  std::atomic<int> workers_ = 0;  // Threads in Work, or on their way. Changed under the lock.
};

}  // namespace tenon
