#include "server/scheduler/scheduler.h"

#include <algorithm>
#include <random>

#include "runtime/base/arithmetic.h"

namespace tenon {
namespace {

constexpr int kMostThreadsInTeam = 8;

// A model that has been quick may be slow on other values. Past either of these, a run on the
// caller's thread is given up and queued. The second bounds a single operator.
constexpr std::chrono::milliseconds kLongestRunHere(2);
constexpr size_t kMostMemoryHere = size_t{2} << 20;

int TeamsOf(int threads) { return DivideRoundingUp(threads, kMostThreadsInTeam); }

}  // namespace

ModelQueues::ModelQueues(const Network& network, ModelStats& stats, QueueLimits limits,
                         int threads) {
  for (int i = 0; i < TeamsOf(threads); ++i) by_team_.emplace_back(&network, stats, limits);
}

Scheduler::Scheduler(ThreadPool& pool, MemoryBudget* budget, const RunOptions& limits)
    : budget_(budget), limits_(limits) {
  const int teams = TeamsOf(pool.workers());
  for (int i = 0; i < teams; ++i) {
    teams_.emplace_back(pool, (pool.workers() + i) / teams, budget, limits);
  }
}

bool Scheduler::Submit(ModelQueues& queues, Job& job) {
  job.submitted_ = Clock::now();
  job.team_ = ChooseTeam();
  if (RunHere(queues.by_team_[job.team_], job)) return true;
  absl::Status refusal = teams_[job.team_].Add(queues.by_team_[job.team_], job);
  if (refusal.ok()) return false;
  job.status = std::move(refusal);
  return true;
}

bool Scheduler::Withdraw(ModelQueues& queues, Job& job) {
  return teams_[job.team_].Withdraw(queues.by_team_[job.team_], job);
}

bool Scheduler::Cancel(ModelQueues& queues, Job& job) {
  job.cancelled_ = true;
  return Withdraw(queues, job);
}

size_t Scheduler::HomeTeam() const {
  static std::atomic<uint32_t> threads = 0;
  thread_local const uint32_t thread = threads++;
  return thread % teams_.size();
}

// Each thread keeps to one team while that can start a job at once. Failing that, the better of two
// picked at random evens the load out nearly as well as looking at all would.
size_t Scheduler::ChooseTeam() const {
  if (teams_.size() == 1) return 0;
  const size_t home = HomeTeam();
  thread_local std::minstd_rand random(home + 1);
  if (teams_[home].has_free_thread()) return home;
  const size_t first = random() % teams_.size();
  const size_t second = (first + 1 + random() % (teams_.size() - 1)) % teams_.size();
  return teams_[first].load() <= teams_[second].load() ? first : second;
}

bool Scheduler::RunHere(ModelQueue& queue, Job& job) {
  // It may pass other models' long runs, but not the jobs that wait for its own.
  const bool must_wait = queue.jobs_ > 0 && !teams_[job.team_].has_free_thread();
  if (must_wait || !queue.IsQuick(job)) return false;
  RunOptions limits = limits_;
  // This thread is not one of the pool's, so with helpers there would be one too many.
  limits.takes_help = false;
  limits.deadline = job.submitted_ + kLongestRunHere;
  limits.memory_limit = std::min(limits.memory_limit, kMostMemoryHere);
  limits.output_limit = std::min(limits.output_limit, kMostMemoryHere);
  Batch batch(*queue.network_, {&job}, limits, budget_);
  batch.Advance(kNever);
  queue.NoteSpeed(batch);
  if (absl::IsDeadlineExceeded(batch.status()) || absl::IsResourceExhausted(batch.status())) {
    return false;
  }
  job.status = batch.status();
  if (job.status.ok()) queue.stats_.RecordRun(1);
  return true;
}

}  // namespace tenon
