#include "runtime/base/memory_budget.h"

#include "runtime/base/status.h"

namespace tenon {

absl::Status MemoryBudget::Reserve(size_t bytes) {
  size_t before = used();
  do {
    if (bytes > limit_ - before) {
      return Exhausted("not enough memory: ", bytes, " bytes are needed, and ", limit_ - before,
                       " of the budget's ", limit_, " are free");
    }
  } while (!used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
  return absl::OkStatus();
}

}  // namespace tenon
