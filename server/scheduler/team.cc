#include "server/scheduler/team.h"

#include <algorithm>
#include <utility>

#include "runtime/base/status.h"

namespace tenon {
namespace {

constexpr std::chrono::milliseconds kTimeSlice(1);

}  // namespace

absl::Status Team::Add(ModelQueue& queue, Job& job) {
  std::unique_lock lock(mutex_);
  TENON_RETURN_IF_ERROR(queue.Add(job));
  Count(queue, 1);
  UpdateReady(queue);
  if (!has_free_thread()) return absl::OkStatus();
  ++workers_;
  lock.unlock();
  pool_.Schedule([this] { Work(); });
  return absl::OkStatus();
}

bool Team::Withdraw(ModelQueue& queue, Job& job) {
  const std::lock_guard lock(mutex_);
  if (!queue.Remove(job)) return false;
  Count(queue, -1);
  UpdateReady(queue);
  return true;
}

void Team::Work() {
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

std::unique_ptr<Batch> Team::NextBatch(ModelQueue& queue, Jobs& finished) {
  service_ = std::max(service_, queue.service_);
  const size_t finished_before = finished.size();
  std::unique_ptr<Batch> batch;
  if (!queue.paused_.empty()) {
    batch = std::move(queue.paused_.front());
    queue.paused_.pop_front();
  } else if (Jobs jobs = queue.Take(Clock::now(), threads_, finished); !jobs.empty()) {
    batch = std::make_unique<Batch>(*queue.network_, std::move(jobs), limits_, budget_);
  }
  Count(queue, -static_cast<int>(finished.size() - finished_before));
  UpdateReady(queue);
  return batch;
}

void Team::Settle(ModelQueue& queue, std::unique_ptr<Batch> batch, Jobs& finished) {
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
    Count(queue, -static_cast<int>(jobs.size()));
    if (jobs.size() == 1) queue.NoteSpeed(*batch);
    if (batch->status().ok()) queue.stats_.RecordRun(jobs.size());
    if (batch->status().ok() && (jobs.size() > 1 || queue.has_work())) {
      queue.advisor_.Record(jobs.size(), bytes, batch->compute_time());
    }
  }
  UpdateReady(queue);
}

void Team::Count(ModelQueue& queue, int jobs) {
  jobs_ += jobs;
  queue.jobs_ += jobs;
}

void Team::UpdateReady(ModelQueue& queue) {
  const auto place = std::ranges::find(ready_, &queue);
  if (place == ready_.end() && queue.has_work()) {
    queue.service_ = std::max(queue.service_, service_);
    ready_.push_back(&queue);
  } else if (place != ready_.end() && !queue.has_work()) {
    ready_.erase(place);
  }
}

}  // namespace tenon
