// Keeps malloc quick without letting it hoard. Left alone, it would map fresh pages for each large
// tensor, and yet keep for good, once for each thread, what a burst of messages had used.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/base/memory_budget.h"

namespace tenon {

class HeapKeeper {
 public:
  // `limit` is for the whole process. `budget` must outlive the keeper.
  HeapKeeper(size_t limit, const MemoryBudget& budget);
  ~HeapKeeper();

 private:
  void Watch(size_t most_spare, const MemoryBudget& budget);

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tenon
