// A library to preload. It times how long each lock of a program is held, be it POSIX's or
// Abseil's, and epoll_wait, which gRPC lets one thread call at a time. At exit it prints a line for
// each:
//   meter TIMES_TAKEN MEAN_NANOSECONDS OFFSET_OF_A_CALLER ITS_FILE
#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>

namespace {

using Clock = std::chrono::steady_clock;

// A longer hold was a wait on a condition, or lost its core; it counts as an average one.
constexpr std::chrono::microseconds kLongestHold(10);

// All but `lock` is guarded by that lock itself.
struct Entry {
  std::atomic<const void*> lock;
  const void* caller;
  Clock::time_point since;
  int64_t taken;
  int64_t timed;
  Clock::duration held;
};

std::array<Entry, 1 << 20> entries;

Entry& EntryOf(const void* lock) {
  for (size_t i = reinterpret_cast<uintptr_t>(lock) * 0x9e3779b97f4a7c15 >> 44;; ++i) {
    Entry& entry = entries[i % entries.size()];
    const void* holder = nullptr;
    if (entry.lock.compare_exchange_strong(holder, lock) || holder == lock) return entry;
  }
}

void Taken(const void* lock, const void* caller) {
  Entry& entry = EntryOf(lock);
  ++entry.taken;
  entry.caller = caller;
  entry.since = Clock::now();
}

void Leaving(const void* lock) {
  const Clock::time_point now = Clock::now();
  Entry& entry = EntryOf(lock);
  if (now - entry.since > kLongestHold) return;
  ++entry.timed;
  entry.held += now - entry.since;
}

// The real function that the caller of this stands in for.
template <typename Function>
[[gnu::noinline]] Function* Real() {
  Dl_info caller;
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

[[gnu::destructor]] void Report() {
  for (const Entry& entry : entries) {
    Dl_info place;
    if (entry.timed == 0 || dladdr(entry.caller, &place) == 0) continue;
    std::printf("meter %ld %ld %tx %s\n", entry.taken, (entry.held / entry.timed).count(),
                static_cast<const char*>(entry.caller) - static_cast<char*>(place.dli_fbase),
                place.dli_fname);
  }
}

}  // namespace

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = Real<int(pthread_mutex_t*)>();
  const int result = real(mutex);
  Taken(mutex, __builtin_return_address(0));
  return result;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = Real<int(pthread_mutex_t*)>();
  Leaving(mutex);
  return real(mutex);
}

void absl::Mutex::Lock() {
  static auto* const real = Real<void(Mutex*)>();
  real(this);
  Taken(this, __builtin_return_address(0));
}

void absl::Mutex::Unlock() {
  static auto* const real = Real<void(Mutex*)>();
  Leaving(this);
  real(this);
}

int epoll_wait(int poll, epoll_event* events, int most, int timeout) {
  static auto* const real = Real<int(int, epoll_event*, int, int)>();
  Taken(&real, reinterpret_cast<const void*>(real));
  const int result = real(poll, events, most, timeout);
  Leaving(&real);
  return result;
}
