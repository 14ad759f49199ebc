#include "server/scheduler/model_queue.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "runtime/base/arithmetic.h"

namespace tenon {
namespace {

// Past this, a batch gains nothing and its arena falls out of the caches.
constexpr size_t kMostMergedBytes = size_t{16} << 20;
constexpr size_t kMostJobsLookedAt = 64;

// A run that should end only just in time usually ends just too late.
bool CanFinish(const Job& job, Clock::time_point now, std::chrono::nanoseconds expected) {
  return now + expected + expected / 4 < job.finish_by;
}

absl::Status Overloaded() {
  return absl::DeadlineExceededError(
      "the server is overloaded, and cannot finish all its requests before their deadlines");
}

}  // namespace

absl::Status ModelQueue::Add(Job& job) {
  const size_t requests = stats_.waiting();
  const size_t bytes = stats_.waiting_bytes();
  if (requests >= limits_.requests) {
    return absl::UnavailableError(
        absl::StrCat("the model's queue is full: it holds ", requests, " requests"));
  }
  if (requests > 0 && bytes + job.input_bytes() > limits_.bytes) {
    return absl::UnavailableError(
        absl::StrCat("the model's queue is full: it holds ", bytes, " bytes of ", limits_.bytes));
  }
  Insert(job, waiting_.end());
  return absl::OkStatus();
}

void ModelQueue::Retry(Job& job) {
  job.runs_alone_ = true;
  job.start_by = kNever;
  Insert(job, waiting_.begin());
}

void ModelQueue::Insert(Job& job, Waiting::iterator place) {
  job.place_ = waiting_.emplace_hint(place, job.priority, &job);
  stats_.AddWaiting(1, static_cast<int64_t>(job.input_bytes()));
}

bool ModelQueue::Remove(Job& job) {
  if (!job.place_) return false;
  waiting_.erase(*job.place_);
  job.place_.reset();
  stats_.AddWaiting(-1, -static_cast<int64_t>(job.input_bytes()));
  return true;
}

Jobs ModelQueue::Take(Clock::time_point now, int threads, Jobs& expired) {
  if (!waiting_.empty()) pace_.BeginTurn(now, waiting_.begin()->second->submitted_, threads);
  while (!waiting_.empty()) {
    Job& first = *waiting_.begin()->second;
    first.status = CheckInTime(first, now);
    if (first.status.ok() && CrowdsOutOthers(first, now)) first.status = Overloaded();
    if (first.status.ok()) break;
    Remove(first);
    expired.push_back(&first);
  }
  if (waiting_.empty()) return {};

  Jobs jobs = FindMergeable(now, DivideRoundingUp(waiting_.size(), threads));
  const Job& first = *jobs.front();
  size_t count = advisor_.Choose(jobs.size());
  while (count > 1 &&
         !CanFinish(first, now, advisor_.Expected(count, count * first.input_bytes()))) {
    count /= 2;
  }
  jobs.resize(count);
  for (Job* job : jobs) Remove(*job);
  pace_.CountStarted(count);
  return jobs;
}

bool ModelQueue::IsQuick(const Job& job) const {
  return job.input_bytes() < quick_below_.load(std::memory_order_relaxed);
}

void ModelQueue::NoteSpeed(const Batch& batch) {
  const Job& job = *batch.jobs().front();
  const bool quick = batch.status().ok() && batch.compute_time() < limits_.quick_run;
  if (quick == IsQuick(job)) return;
  quick_below_.store(quick ? job.input_bytes() + 1 : 0, std::memory_order_relaxed);
}

absl::Status ModelQueue::CheckInTime(const Job& job, Clock::time_point now) const {
  if (job.cancelled_) return absl::CancelledError("the request was cancelled");
  if (now >= std::min(job.start_by, job.finish_by)) return QueueTimeout();
  if (waiting_.size() > 1 && !CanFinish(job, now, advisor_.Expected(1, job.input_bytes()))) {
    return Overloaded();
  }
  return absl::OkStatus();
}

// If the last job's turn would come too late, one job must fail in any case. Giving up the one with
// the least time left lets the others start early. Otherwise each would start as its time ran out,
// and few would finish.
bool ModelQueue::CrowdsOutOthers(const Job& first, Clock::time_point now) const {
  const Job& last = *waiting_.rbegin()->second;
  return &last != &first && first.priority == last.priority && first.finish_by <= last.finish_by &&
         now + pace_.time_per_job() * waiting_.size() > last.finish_by;
}

Jobs ModelQueue::FindMergeable(Clock::time_point now, size_t most) const {
  auto next = waiting_.begin();
  Job& first = *next->second;
  Jobs jobs = {&first};
  if (first.runs_alone_) return jobs;
  int64_t rows = RowsOf(first);
  size_t bytes = first.input_bytes();
  for (size_t seen = 1; ++next != waiting_.end() && seen < kMostJobsLookedAt; ++seen) {
    if (jobs.size() == most || rows >= limits_.merged_rows) break;
    Job& job = *next->second;
    if (job.runs_alone_ || !RowsAlike(first, job) || !CheckInTime(job, now).ok()) continue;
    bytes += job.input_bytes();
    if (RowsOf(job) > limits_.merged_rows - rows || bytes > kMostMergedBytes) break;
    rows += RowsOf(job);
    jobs.push_back(&job);
  }
  return jobs;
}

}  // namespace tenon
