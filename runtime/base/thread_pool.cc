#include "runtime/base/thread_pool.h"

#include <algorithm>
#include <chrono>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"

namespace tenon {
namespace {

// A job's state word: two flags above the count of helpers inside it.
constexpr uint32_t kJobOwned = 1U << 31;
constexpr uint32_t kJobOpen = 1U << 30;

// The next operator's tiles usually come sooner than a sleeping thread could be woken.
constexpr std::chrono::microseconds kSpinTime(200);
constexpr int kSpinsBeforeYield = 2000;

void RelaxCore() {
#if defined(__aarch64__)
  asm volatile("isb");
#else
  __builtin_ia32_pause();
#endif
}

}  // namespace

struct alignas(kAlignment) ThreadPool::Job {
  std::atomic<uint32_t> state = 0;
  std::atomic<int64_t> next = 0;
  int64_t count = 0;
  int64_t grain = 0;
  const RangeFunction* body = nullptr;

  // False, with the job closed to new helpers, once every range is taken.
  bool RunRange() {
    const int64_t begin = next.fetch_add(grain, std::memory_order_relaxed);
    if (begin >= count) {
      state.fetch_and(~kJobOpen);
      return false;
    }
    (*body)(begin, std::min(count, begin + grain));
    return true;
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
  for (int i = 0; i < workers; ++i) threads_.emplace_back([this] { Work(); });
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

void ThreadPool::Share(int64_t count, int64_t grain, RangeFunction body) {
  const auto job = std::ranges::find_if(jobs_, [](Job& candidate) {
    uint32_t unused = 0;
    return candidate.state.compare_exchange_strong(unused, kJobOwned);
  });
  if (job == jobs_.end()) {
    body(0, count);
    return;
  }
  job->next.store(0, std::memory_order_relaxed);
  job->count = count;
  job->grain = grain;
  job->body = &body;
  job->state = kJobOwned | kJobOpen;
  Announce(DivideRoundingUp(count, grain) - 1);
  while (job->RunRange()) {
  }
  for (int64_t spins = 0; job->state != kJobOwned; ++spins) {
    spins < kSpinsBeforeYield ? RelaxCore() : std::this_thread::yield();
  }
  job->state = 0;
}

void ThreadPool::Work() {
  bool helped_last = false;
  while (true) {
    const uint32_t seen = news_;
    if (RunTask()) {
      helped_last = false;
    } else if (Help()) {
      helped_last = true;
    } else if (stopping_) {
      return;
    } else {
      AwaitNews(seen, helped_last);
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
  while (waiting_tasks_.load(std::memory_order_relaxed) == 0 && job->RunRange()) {
  }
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
