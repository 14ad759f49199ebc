#include "server/base/heap_keeper.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>

namespace tenon {
namespace {

constexpr std::chrono::milliseconds kLookWhenStill(100);
constexpr std::chrono::milliseconds kLookWhenGrowing(10);
// Freeing does not show in the resident size, so trimming goes on a while after the last growth.
constexpr int kTrimsAfterGrowth = 20;

size_t ResidentHeapBytes() {
  size_t total = 0;
  size_t resident = 0;
  size_t of_files = 0;
  std::ifstream("/proc/self/statm") >> total >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace

HeapKeeper::HeapKeeper(size_t limit, const MemoryBudget& budget) {
  const int largest_reused = std::min(size_t{32} << 20, limit / 64);
  mallopt(M_MMAP_THRESHOLD, largest_reused);
  mallopt(M_TRIM_THRESHOLD, 2 * largest_reused);
  thread_ = std::thread([=, this, &budget] { Watch((size_t{16} << 20) + limit / 16, budget); });
}

HeapKeeper::~HeapKeeper() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  wake_.notify_one();
  thread_.join();
}

void HeapKeeper::Watch(size_t most_spare, const MemoryBudget& budget) {
  size_t last_resident = 0;
  int trims_left = 0;
  bool hurry = false;
  std::unique_lock lock(mutex_);
  while (
      !wake_.wait_for(lock, hurry ? kLookWhenGrowing : kLookWhenStill, [&] { return stopping_; })) {
    const size_t resident = ResidentHeapBytes();
    const bool has_grown = resident > last_resident + (1 << 20);
    const bool is_over = resident > budget.used() + most_spare;
    if (has_grown) trims_left = kTrimsAfterGrowth;
    hurry = has_grown && is_over;
    last_resident = resident;
    if (!is_over || trims_left == 0) continue;
    --trims_left;
    malloc_trim(0);
    last_resident = ResidentHeapBytes();
  }
}

}  // namespace tenon
