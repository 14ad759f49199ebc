#include "server/scheduler/batch_advisor.h"

#include <algorithm>
#include <bit>

namespace tenon {
namespace {

// The first run at a size also makes its plan.
constexpr int64_t kSamplesNeeded = 3;
// Merging delays the first request of a batch, so it must gain something.
constexpr double kWorthwhileCost = 0.95;
// Noise only ever adds time: an estimate falls at once, and rises slowly.
constexpr double kGreatestRise = 1.05;
// Other models wait for a batch's operators, and its first request for all of it. So it takes no
// longer than this, or than a few lone runs.
constexpr std::chrono::nanoseconds kShortBatch = std::chrono::milliseconds(10);
constexpr double kMostLoneRuns = 3;
constexpr uint64_t kChoicesBetweenTrials = 32;

size_t LevelOf(size_t requests) { return std::bit_width(requests) - 1; }

}  // namespace

size_t BatchAdvisor::Choose(size_t available) {
  const size_t most = std::min(LevelOf(available), costs_.size() - 1);
  size_t top = 0;
  while (top < most && MayDouble(top)) ++top;
  if (top == 0) return 1;
  size_t best = 0;
  // A gain may show only two sizes on, where rows first fill a kernel's tile.
  for (size_t level = 0; level <= std::min(top, best + 2); ++level) {
    if (costs_[level].samples < kSamplesNeeded) return size_t{1} << level;
    if (costs_[level].nanoseconds_per_byte < kWorthwhileCost * costs_[best].nanoseconds_per_byte) {
      best = level;
    }
  }
  if (++choices_ % kChoicesBetweenTrials == 0) {
    const uint64_t trial = choices_ / kChoicesBetweenTrials % 3;
    best = std::min(top, trial == 0 ? std::max<size_t>(best, 1) - 1 : best + trial);
  }
  return size_t{1} << best;
}

bool BatchAdvisor::MayDouble(size_t level) const {
  const Cost& cost = costs_[level];
  const double doubled = 2 * cost.nanoseconds_per_byte;
  return doubled * cost.last_bytes <= kShortBatch.count() ||
         doubled * (size_t{1} << level) <= kMostLoneRuns * costs_[0].nanoseconds_per_byte;
}

void BatchAdvisor::Record(size_t requests, size_t bytes, std::chrono::nanoseconds time) {
  Cost& cost = costs_[LevelOf(requests)];
  const double sample = static_cast<double>(time.count()) / std::max<size_t>(bytes, 1);
  cost.nanoseconds_per_byte =
      cost.samples == 0 ? sample : std::min(sample, cost.nanoseconds_per_byte * kGreatestRise);
  cost.last_bytes = bytes;
  ++cost.samples;
}

std::chrono::nanoseconds BatchAdvisor::Expected(size_t requests, size_t bytes) const {
  const Cost& cost = costs_[LevelOf(requests)];
  if (cost.samples < kSamplesNeeded || cost.last_bytes != bytes) return {};
  return std::chrono::nanoseconds(static_cast<int64_t>(cost.nanoseconds_per_byte * bytes));
}

}  // namespace tenon
