// How fast a queue has lately moved while jobs waited in it. Unlike the time of a run, this takes
// in the number of threads, batching, other models and whatever else shares the cores.
#pragma once

#include <array>
#include <cstddef>

#include "server/base/clock.h"

namespace tenon {

class Pace {
 public:
  // Before a thread takes jobs, of which the first has waited since `oldest`.
  void BeginTurn(Clock::time_point now, Clock::time_point oldest, int threads);
  void CountStarted(size_t jobs) { started_last_turn_ = jobs; }

  // On the hopeful side; 0 until jobs have been waiting for a while.
  Clock::duration time_per_job() const { return std::min(recent_[0], recent_[1]); }

 private:
  Clock::time_point last_turn_;
  size_t started_last_turn_ = 0;
  // Of the spell that is being measured.
  Clock::duration time_{0};
  size_t jobs_ = 0;
  int turns_ = 0;
  // The time for each job in the last two spells, so that one long run does not count.
  std::array<Clock::duration, 2> recent_ = {};
};

}  // namespace tenon
