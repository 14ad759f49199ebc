#include "server/scheduler/batch.h"

#include <algorithm>
#include <utility>

#include "runtime/base/bytes.h"
#include "runtime/base/status.h"

namespace tenon {

int64_t RowsOf(const Job& job) {
  const auto rows = [](const OwnedTensor& input) {
    return input.rank() > 0 ? input.shape()[0] : 0;
  };
  const int64_t first = job.inputs.empty() ? 0 : rows(job.inputs.front());
  const auto agrees = [&](const OwnedTensor& input) { return rows(input) == first; };
  return std::ranges::all_of(job.inputs, agrees) ? first : 0;
}

bool RowsAlike(const Job& a, const Job& b) {
  const auto alike = [](const OwnedTensor& x, const OwnedTensor& y) {
    return std::ranges::equal(std::span(x.shape()).subspan(1), std::span(y.shape()).subspan(1));
  };
  return RowsOf(a) > 0 && RowsOf(b) > 0 && std::ranges::equal(a.inputs, b.inputs, alike);
}

Batch::Batch(const Network& network, Jobs jobs, const RunOptions& limits, MemoryBudget* budget)
    : network_(network), jobs_(std::move(jobs)), options_(limits), budget_(budget) {
  const Job* patient = *std::ranges::max_element(jobs_, {}, &Job::finish_by);
  options_.deadline = std::min(options_.deadline, patient->finish_by);
  if (jobs_.size() == 1) options_.cancelled = &jobs_.front()->cancelled_;
}

std::chrono::nanoseconds Batch::Advance(Clock::time_point pause_at) {
  const Clock::time_point start = Clock::now();
  status_ = StepUntil(pause_at);
  const Clock::time_point end = Clock::now();
  compute_time_ += end - start;
  done_ = !status_.ok() || workload_->done();
  if (done_) workload_.reset();
  if (done_ && status_.ok()) {
    status_ = Distribute();
    for (Job* job : jobs_) {
      job->timing = {.queue = end - job->submitted_ - compute_time_,
                     .compute = compute_time_,
                     .batch_size = static_cast<int>(jobs_.size())};
    }
  }
  if (done_) {
    joined_.clear();
    outputs_.clear();
  }
  return end - start;
}

absl::Status Batch::StepUntil(Clock::time_point pause_at) {
  if (!workload_) TENON_RETURN_IF_ERROR(Start());
  if (std::ranges::all_of(jobs_, [](const Job* job) { return job->cancelled_.load(); })) {
    return absl::CancelledError("the request was cancelled");
  }
  if (pause_at == kNever && !workload_->done()) return workload_->Finish();
  while (!workload_->done()) {
    TENON_RETURN_IF_ERROR(workload_->Step());
    if (Clock::now() >= pause_at) break;
  }
  return absl::OkStatus();
}

absl::Status Batch::Start() {
  for (const Job* job : jobs_) {
    rows_ += RowsOf(*job);
    for (const BindingId id : job->wanted) {
      if (std::ranges::count(outputs_, id, &OutputTensor::id) == 0) outputs_.push_back({.id = id});
    }
  }
  const std::vector<OwnedTensor>& first = jobs_.front()->inputs;
  for (size_t i = 0; jobs_.size() > 1 && i < first.size(); ++i) {
    TENON_ASSIGN_OR_RETURN(joined_.emplace_back(), Join(i));
  }
  for (const OwnedTensor& input : jobs_.size() > 1 ? joined_ : first) {
    inputs_.push_back({.id = static_cast<BindingId>(inputs_.size()), .tensor = input});
  }
  TENON_ASSIGN_OR_RETURN(workload_, network_.Start(inputs_, outputs_, options_));
  return absl::OkStatus();
}

absl::StatusOr<OwnedTensor> Batch::Join(size_t input) const {
  TensorInfo info = jobs_.front()->inputs[input].info();
  info.shape[0] = rows_;
  TENON_ASSIGN_OR_RETURN(OwnedTensor joined, OwnedTensor::Allocate(std::move(info), budget_));
  std::byte* next = joined.buffer().data();
  for (const Job* job : jobs_) next = CopyBytes(job->inputs[input].bytes(), next);
  return joined;
}

absl::Status Batch::Distribute() {
  int64_t first_row = 0;
  for (Job* job : jobs_) {
    const int64_t rows = RowsOf(*job);
    job->outputs.clear();
    for (const BindingId id : job->wanted) {
      OwnedTensor& whole = std::ranges::find(outputs_, id, &OutputTensor::id)->allocated;
      if (jobs_.size() == 1) {
        job->outputs.push_back(whole);
        continue;
      }
      if (whole.rank() == 0 || whole.shape()[0] != rows_) {
        return absl::InternalError("an output does not have one row for each row of the batch");
      }
      TensorInfo info = whole.info();
      info.shape[0] = rows;
      const size_t row_bytes = whole.bytes().size() / rows_;
      const Buffer part = whole.buffer().Slice(first_row * row_bytes, rows * row_bytes);
      TENON_ASSIGN_OR_RETURN(job->outputs.emplace_back(), OwnedTensor::Create(info, part));
    }
    first_row += rows;
  }
  return absl::OkStatus();
}

}  // namespace tenon
