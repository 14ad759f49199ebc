#include "server/scheduler/pace.h"

#include <utility>

namespace tenon {
namespace {

constexpr int kTurnsOfEachThreadInSpell = 4;
// A queue that has stood empty for this many jobs' time may now move at another pace.
constexpr int kJobsUntilStale = 8;

}  // namespace

void Pace::BeginTurn(Clock::time_point now, Clock::time_point oldest, int threads) {
  if (oldest - last_turn_ > kJobsUntilStale * recent_[0]) *this = Pace();
  const Clock::time_point last_turn = std::exchange(last_turn_, now);
  const size_t started = std::exchange(started_last_turn_, 0);
  if (started == 0 || oldest > last_turn) return;  // The queue has been empty since.
  time_ += now - last_turn;
  jobs_ += started;
  if (++turns_ < kTurnsOfEachThreadInSpell * threads) return;
  recent_ = {time_ / jobs_, recent_[0]};
  time_ = {};
  jobs_ = 0;
  turns_ = 0;
}

}  // namespace tenon
