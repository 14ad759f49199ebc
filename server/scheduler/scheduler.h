// Shares one pool of threads among the models. A job that is quick enough runs on the thread that
// brings it, and takes no lock. Any other goes to one of several teams, so that however many cores
// there are, no queue or lock has more than a team's worth of threads on it.
#pragma once

#include <deque>

#include "server/scheduler/team.h"

namespace tenon {

// All that the scheduler keeps for one model.
class ModelQueues {
 public:
  // For a scheduler whose pool has `threads`. The network and the stats must outlive it.
  ModelQueues(const Network& network, ModelStats& stats, QueueLimits limits, int threads);

 private:
  friend class Scheduler;

  std::deque<ModelQueue> by_team_;
};

// Thread-safe.
class Scheduler {
 public:
  // The pool must finish its tasks before the scheduler is destroyed. Of `limits`, only those on
  // memory and output are used.
  Scheduler(ThreadPool& pool, MemoryBudget* budget, const RunOptions& limits);

  // Each of these three returns true if the caller has the job back, and Job::Done will not be
  // called. `queues` must last until its jobs are back.

  // A job comes straight back if it is refused, or was quick enough to run on this thread.
  bool Submit(ModelQueues& queues, Job& job);
  // Takes a job back if it has not started.
  bool Withdraw(ModelQueues& queues, Job& job);
  // Also stops its run at the next operator, unless other jobs share it.
  bool Cancel(ModelQueues& queues, Job& job);

  // Whether jobs wait for a thread, judged by the team that the calling thread prefers.
  bool has_backlog() const { return teams_[HomeTeam()].load() > 1; }

 private:
  size_t HomeTeam() const;
  size_t ChooseTeam() const;
  bool RunHere(ModelQueue& queue, Job& job);

  MemoryBudget* const budget_;
  const RunOptions limits_;
  std::deque<Team> teams_;
};

}  // namespace tenon
