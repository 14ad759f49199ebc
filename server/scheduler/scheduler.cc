#include "server/scheduler/scheduler.h"

#include <algorithm>
#include <utility>

namespace tenon {
namespace {

constexpr std::chrono::milliseconds kTimeSlice(1);

// A model that has been quick may be slow on other values. Past either of these, a run on the
// caller's thread is given up and queued. The second bounds a single operator.
constexpr std::chrono::milliseconds kLongestRunHere(2);
constexpr size_t kMostMemoryHere = size_t{2} << 20;

}  // namespace

bool Scheduler::Submit(ModelQueue& queue, Job& job) {
  job.submitted_ = Clock::now();
  if (RunHere(queue, job)) return true;
  std::unique_lock lock(mutex_);
  job.status = queue.Add(job);
  if (!job.status.ok()) return true;
  UpdateReady(queue);
  const bool start_worker = ClaimWorker();
  lock.unlock();
  if (start_worker) pool_.Schedule([this] { Work(); });
  return false;
}

bool Scheduler::Withdraw(ModelQueue& queue, Job& job) {
  const std::lock_guard lock(mutex_);
  if (!queue.Remove(job)) return false;
  UpdateReady(queue);
  return true;
}

bool Scheduler::Cancel(ModelQueue& queue, Job& job) {
  job.cancelled_ = true;
  return Withdraw(queue, job);
}

bool Scheduler::RunHere(ModelQueue& queue, Job& job) {
  if (job.input_bytes() >= queue.quick_below_.load(std::memory_order_relaxed) ||
      workers_.load(std::memory_order_relaxed) == pool_.workers()) {
    return false;
  }
  RunOptions limits = options_.limits;
  // This thread is not one of the pool's, so with helpers there would be one too many.
  limits.takes_help = false;
  limits.deadline = job.submitted_ + kLongestRunHere;
  limits.memory_limit = std::min(limits.memory_limit, kMostMemoryHere);
  limits.output_limit = std::min(limits.output_limit, kMostMemoryHere);
  Batch batch(*queue.network_, {&job}, limits, budget_);
  batch.Advance(kNever);
  NoteSpeed(queue, batch);
  if (absl::IsDeadlineExceeded(batch.status()) || absl::IsResourceExhausted(batch.status())) {
    return false;
  }
  job.status = batch.status();
  if (job.status.ok()) queue.stats_.RecordRun(1);
  return true;
}

void Scheduler::NoteSpeed(ModelQueue& queue, const Batch& batch) const {
  const size_t bytes = batch.jobs().front()->input_bytes();
  const bool quick = batch.status().ok() && batch.compute_time() < options_.quick_run;
  const bool expected = bytes < queue.quick_below_.load(std::memory_order_relaxed);
  if (quick != expected) queue.quick_below_.store(quick ? bytes + 1 : 0, std::memory_order_relaxed);
}

void Scheduler::Work() {
  Jobs finished;
  std::unique_lock lock(mutex_);
  while (true) {
    ModelQueue* queue = nullptr;
    std::unique_ptr<Batch> batch;
    if (!ready_.empty()) {
      queue = *std::ranges::min_element(ready_, {}, &ModelQueue::service_);
      batch = NextBatch(*queue, finished);
    } else {
      --workers_;
    }
    lock.unlock();
    // From here a model may be gone, unless `batch` holds one of its jobs.
    for (Job* job : std::exchange(finished, {})) job->Done();
    if (queue == nullptr) return;
    const auto spent = batch ? batch->Advance(Clock::now() + kTimeSlice) : Clock::duration();
    lock.lock();
    if (batch) {
      queue->service_ += spent;
      Settle(*queue, std::move(batch), finished);
    }
  }
}

std::unique_ptr<Batch> Scheduler::NextBatch(ModelQueue& queue, Jobs& finished) {
  service_ = std::max(service_, queue.service_);
  std::unique_ptr<Batch> batch;
  if (!queue.paused_.empty()) {
    batch = std::move(queue.paused_.front());
    queue.paused_.pop_front();
  } else if (Jobs jobs = queue.Take(Clock::now(), pool_.workers(), finished); !jobs.empty()) {
    batch = std::make_unique<Batch>(*queue.network_, std::move(jobs), options_.limits, budget_);
  }
  UpdateReady(queue);
  return batch;
}

void Scheduler::Settle(ModelQueue& queue, std::unique_ptr<Batch> batch, Jobs& finished) {
  const Jobs& jobs = batch->jobs();
  if (!batch->done()) {
    queue.paused_.push_front(std::move(batch));
  } else if (!batch->status().ok() && jobs.size() > 1) {
    // Counted as slow, so that batches which cannot run, for want of memory say, stay rare.
    queue.advisor_.Record(jobs.size(), 1, std::chrono::seconds(1));
    std::for_each(jobs.rbegin(), jobs.rend(), [&](Job* job) { queue.Retry(*job); });
  } else {
    size_t bytes = 0;
    for (Job* job : jobs) {
      bytes += job->input_bytes();
      job->status = batch->status();
      finished.push_back(job);
    }
    if (jobs.size() == 1) NoteSpeed(queue, *batch);
    if (batch->status().ok()) queue.stats_.RecordRun(jobs.size());
    if (batch->status().ok() && (jobs.size() > 1 || queue.has_work())) {
      queue.advisor_.Record(jobs.size(), bytes, batch->compute_time());
    }
  }
  UpdateReady(queue);
}

void Scheduler::UpdateReady(ModelQueue& queue) {
  const auto place = std::ranges::find(ready_, &queue);
  if (place == ready_.end() && queue.has_work()) {
    queue.service_ = std::max(queue.service_, service_);
    ready_.push_back(&queue);
  } else if (place != ready_.end() && !queue.has_work()) {
    ready_.erase(place);
  }
}

bool Scheduler::ClaimWorker() {
  if (workers_ == pool_.workers()) return false;
  ++workers_;
  return true;
}

}  // namespace tenon
