#include "runtime/base/parallel.h"

#include <algorithm>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/base/thread_pool.h"

namespace tenon {

void ParallelFor(ThreadPool* pool, int64_t count, int64_t cycles_per_item, RangeFunction body) {
  // Handing a range to another core costs about a microsecond, and then its cache is cold.
  constexpr int64_t kMinimumRangeCycles = 12'000;
  constexpr int64_t kRangesPerThread = 4;
  if (count <= 0) return;
  const int64_t helpers = pool == nullptr ? 0 : pool->idle_workers();
  const int64_t least =
      DivideRoundingUp(kMinimumRangeCycles, std::max<int64_t>(cycles_per_item, 1));
  if (helpers == 0 || count < 2 * least) {
    body(0, count);
    return;
  }
  const int64_t ranges = std::min(count / least, (helpers + 1) * kRangesPerThread);
  pool->Share(count, DivideRoundingUp(count, ranges), body);
}

std::byte* ThreadScratch(size_t bytes) {
  thread_local Buffer scratch;
  if (scratch.data() == nullptr || scratch.size() < bytes) {
    scratch = Buffer::Allocate(bytes).value();
  }
  return scratch.data();
}

}  // namespace tenon
