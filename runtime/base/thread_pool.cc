#include "runtime/base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

namespace tenon {
namespace {

// A job's state word: two flags above the count of helpers inside it.
constexpr uint32_t kJobOwned = 1U << 31;
constexpr uint32_t kJobOpen = 1U << 30;

// The next operator's tiles usually come sooner than a sleeping thread could be woken.
constexpr std::chrono::microseconds kSpinTime(200);
constexpr int kSpinsBeforeYield = 2000;

// From 1 for workers, and 0 for any other thread.
thread_local int thread_number = 0;

void RelaxCore() {
#if defined(__aarch64__)
  asm volatile("isb");
#else
  __builtin_ia32_pause();
#endif
}

}  // namespace

struct alignas(kAlignment) ThreadPool::Job {
  struct alignas(kAlignment) Part {
    std::atomic<int> taken = 0;
  };

  std::atomic<uint32_t> state = 0;
  int owner = 0;  // Its thread's number.
  int part_count = 0;
  int ranges_per_part = 0;
  int64_t count = 0;
  std::optional<RangeFunction> body;
  std::vector<Part> parts;

  // Takes ranges, from part `home` on, while `goes_on`. The last to be taken closes the job.
  template <typename Condition>
  void RunRanges(int home, const Condition& goes_on) {
    const int64_t ranges = int64_t{part_count} * ranges_per_part;
    for (int i = 0; i < part_count; ++i) {
      const int part = (home + i) % part_count;
      std::atomic<int>& taken = parts[part].taken;
      while (taken.load(std::memory_order_relaxed) < ranges_per_part) {
        if (!goes_on()) return;
        const int index = taken.fetch_add(1, std::memory_order_relaxed);
        if (index >= ranges_per_part) break;
        const int64_t range = int64_t{part} * ranges_per_part + index;
        (*body)(count* range / ranges, count * (range + 1) / ranges);
      }
    }
    state.fetch_and(~kJobOpen);
  }

  bool Join() {
    uint32_t seen = state.load();
    while ((seen & kJobOpen) != 0) {
      if (state.compare_exchange_weak(seen, seen + 1)) return true;
    }
    return false;
  }
};

ThreadPool::ThreadPool(int workers) : jobs_(workers), idle_(workers) {
  for (Job& job : jobs_) job.parts = std::vector<Job::Part>(workers + 1);
  for (int i = 0; i < workers; ++i) threads_.emplace_back([this, i] { Work(i); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  Announce(workers());
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Schedule(absl::AnyInvocable<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    ++waiting_tasks_;
  }
  Announce(1);
}

void ThreadPool::Share(int64_t count, int parts, int ranges_per_part, RangeFunction body) {
  const auto job = std::ranges::find_if(jobs_, [](Job& candidate) {
    uint32_t unused = 0;
    return candidate.state.compare_exchange_strong(unused, kJobOwned);
  });
  if (job == jobs_.end()) {
    body(0, count);
    return;
  }
  for (int i = 0; i < parts; ++i) job->parts[i].taken.store(0, std::memory_order_relaxed);
  job->owner = thread_number;
  job->part_count = parts;
  job->ranges_per_part = ranges_per_part;
  job->count = count;
  job->body.emplace(body);
  job->state.store(kJobOwned | kJobOpen, std::memory_order_release);
  Announce(parts - 1);
  job->RunRanges(0, [] { return true; });
  for (int64_t spins = 0; job->state != kJobOwned; ++spins) {
    spins < kSpinsBeforeYield ? RelaxCore() : std::this_thread::yield();
  }
  job->state.store(0, std::memory_order_release);
}

void ThreadPool::Work(int index) {
  thread_number = index + 1;
  // After a task it sleeps at once, but a job, even one that it came too late for, is seldom alone.
  bool spins = false;
  while (true) {
    const uint32_t seen = news_;
    if (RunTask()) {
      spins = false;
    } else if (Help()) {
      spins = true;
    } else if (stopping_) {
      return;
    } else {
      AwaitNews(seen, std::exchange(spins, true));
    }
  }
}

bool ThreadPool::RunTask() {
  if (waiting_tasks_ == 0) return false;
  std::unique_lock lock(mutex_);
  if (tasks_.empty()) return false;
  absl::AnyInvocable<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  --waiting_tasks_;
  lock.unlock();
  --idle_;
  task();
  ++idle_;
  return true;
}

bool ThreadPool::Help() {
  const auto job = std::ranges::find_if(jobs_, &Job::Join);
  if (job == jobs_.end()) return false;
  const int distance = thread_number - job->owner;
  job->RunRanges(distance > 0 ? distance : std::max<int>(distance + std::ssize(jobs_), 0),
                 [&] { return waiting_tasks_.load(std::memory_order_relaxed) == 0; });
  --job->state;
  return true;
}

void ThreadPool::Announce(int64_t threads_wanted) {
  ++news_;
  const int sleeping = sleeping_;
  if (sleeping == 0) return;
  // A worker that is about to sleep holds the mutex between its last look and its wait.
  mutex_.lock();
  mutex_.unlock();
  if (threads_wanted >= sleeping) {
    wake_.notify_all();
  } else {
    for (int i = 0; i < threads_wanted; ++i) wake_.notify_one();
  }
}

void ThreadPool::AwaitNews(uint32_t seen, bool spin) {
  if (spin) {
    const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
    do {
      if (news_ != seen) return;
      RelaxCore();
    } while (std::chrono::steady_clock::now() < give_up);
  }
  std::unique_lock lock(mutex_);
  ++sleeping_;
  wake_.wait(lock, [&] { return news_ != seen; });
  --sleeping_;
}

}  // namespace tenon
