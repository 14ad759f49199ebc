// One set of threads for both whole requests (Schedule) and the tiles of an operator (ParallelFor).
// Tasks come first: a worker helps with another thread's tiles only while no task waits. So a lone
// request spreads over the idle cores, and under load each core runs a request of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "runtime/base/buffer.h"
#include "runtime/base/parallel.h"

namespace tenon {

class ThreadPool {
 public:
  // The caller of ParallelFor works too, so N threads inside an operator need N - 1 workers when
  // the caller is not one of them.
  explicit ThreadPool(int workers);
  // Runs the tasks that remain.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int workers() const { return static_cast<int>(threads_.size()); }
  int idle_workers() const { return idle_.load(std::memory_order_relaxed); }
  // Whether an idle worker is still spinning, and so would join a job at once.
  bool has_alert_worker() const {
    return idle_workers() > sleeping_.load(std::memory_order_relaxed);
  }

  // Runs `task` on a worker, in order of arrival. The pool must have one.
  void Schedule(absl::AnyInvocable<void()> task);

  // Covers [0, count) in `parts` times `ranges_per_part` even ranges, on this thread and any idle
  // workers. Each thread starts on the same part every time, so that a tensor's rows are read by
  // the core that wrote them, and goes on to what is left of the others.
  void Share(int64_t count, int parts, int ranges_per_part, RangeFunction body);

 private:
  struct Job;

  void Work(int index);
  bool RunTask();
  bool Help();
  void Announce(int64_t threads_wanted);
  void AwaitNews(uint32_t seen, bool spin);

  std::vector<Job> jobs_;
  alignas(kAlignment) std::atomic<uint32_t> news_ = 0;  // Changes with each new task or job.
  alignas(kAlignment) std::atomic<int> idle_ = 0;
  std::atomic<int> sleeping_ = 0;
  std::atomic<int64_t> waiting_tasks_ = 0;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<absl::AnyInvocable<void()>> tasks_;
  std::vector<std::thread> threads_;
};

}  // namespace tenon
