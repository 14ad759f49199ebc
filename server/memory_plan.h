#pragma once

#include <algorithm>
#include <cstddef>

namespace tenon {

// How the server's memory limit is shared out.
struct MemoryPlan {
  // For messages that gRPC is still receiving. It counts them itself, and only roughly.
  size_t receiving = 0;
  // For all that Tenon counts: models, inputs, arenas and unsent answers.
  size_t budget = 0;
};

// What is left over is for code, stacks and the allocator's slack.
inline MemoryPlan PlanMemory(size_t limit, size_t largest_message) {
  const size_t spare = std::min(limit / 2, (size_t{48} << 20) + limit / 10);
  const size_t usable = limit - spare;
  // gRPC slows its peers down at 80% of its quota, and one largest message should not get there.
  const size_t receiving = std::clamp(largest_message / 3 * 4, usable / 5, usable / 5 * 2);
  return {.receiving = receiving, .budget = usable - receiving};
}

}  // namespace tenon
