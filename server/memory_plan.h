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
  // Threads that read from the network. Each can take gRPC some way past its quota, before the
  // calls that it cancels have let go of their bytes.
  int pollers = 1;
};

// What is left over is for code, stacks and the allocator's slack.
inline MemoryPlan PlanMemory(size_t limit, size_t largest_message, int wanted_pollers) {
  constexpr size_t kOverrunOfPoller = size_t{32} << 20;
  const size_t pollers = std::clamp<size_t>(limit / 8 / kOverrunOfPoller, 1, wanted_pollers);
  const size_t spare =
      std::min(limit / 2, (size_t{16} << 20) + pollers * kOverrunOfPoller + limit / 10);
  const size_t usable = limit - spare;
  // gRPC slows its peers down at 80% of its quota, and one largest message should not get there.
  const size_t receiving = std::clamp(largest_message / 3 * 4, usable / 5, usable / 5 * 2);
  return {
      .receiving = receiving, .budget = usable - receiving, .pollers = static_cast<int>(pollers)};
}

}  // namespace tenon
