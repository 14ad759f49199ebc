#include "runtime/base/parallel.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/base/thread_pool.h"

namespace tenon {
namespace {

// Whether this thread has for some time had one small job after another. Together they repay
// waking a worker, which then stays for the rest.
bool IsInLongStreak() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kLongestGap(30);
  constexpr std::chrono::microseconds kLongStreak(300);
  thread_local Clock::time_point first, last;
  const Clock::time_point now = Clock::now();
  const bool is_broken = now - std::exchange(last, now) > kLongestGap;
  const bool is_long = !is_broken && now - first > kLongStreak;
  if (is_broken || is_long) first = now;
  return is_long;
}

std::byte* GrowScratch(Buffer& scratch, size_t bytes) {
  if (scratch.data() == nullptr || scratch.size() < bytes) {
    scratch = Buffer::Allocate(bytes).value();
  }
  return scratch.data();
}

}  // namespace

void ParallelFor(ThreadPool* pool, int64_t count, int64_t cycles_per_item, RangeFunction body) {
  // The least work that repays handing a part to a spinning worker, and waking one that sleeps.
  constexpr int64_t kAlertCycles = 2'000;
  constexpr int64_t kWakingCycles = 12'000;
  // Several ranges for each thread even out their speeds, but each costs a call and a cold cache.
  constexpr int64_t kRangeCycles = 50'000;
  constexpr int64_t kMaxRangesPerPart = 4;
  if (count <= 0) return;
  const int64_t helpers = pool == nullptr ? 0 : pool->idle_workers();
  if (helpers == 0) return body(0, count);
  const auto items_for = [&](int64_t cycles) {
    return DivideRoundingUp(cycles, std::max<int64_t>(cycles_per_item, 1));
  };
  int64_t parts = std::min(count / items_for(kAlertCycles), helpers + 1);
  if (parts > 1 && !pool->has_alert_worker() && !IsInLongStreak()) {
    parts = std::min(parts, count / items_for(kWakingCycles));
  }
  if (parts < 2) return body(0, count);
  const int64_t ranges = count / parts / items_for(kRangeCycles);
  pool->Share(count, parts, std::clamp<int64_t>(ranges, 1, kMaxRangesPerPart), body);
}

std::byte* ThreadScratch(size_t bytes) {
  thread_local Buffer scratch;
  return GrowScratch(scratch, bytes);
}

std::byte* OuterThreadScratch(size_t bytes) {
  thread_local Buffer scratch;
  return GrowScratch(scratch, bytes);
}

}  // namespace tenon
