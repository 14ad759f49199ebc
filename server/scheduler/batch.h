// One run of a network for one job or several, which can be paused between operators. Several are
// joined along their first axis, and each gets its own rows of the outputs that it wants.
#pragma once

#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "runtime/runtime.h"
#include "server/scheduler/job.h"

namespace tenon {

using Jobs = absl::InlinedVector<Job*, 4>;

// The length of the first axis that all of a job's inputs share; 0 if there is none.
int64_t RowsOf(const Job& job);
// Whether two jobs' inputs differ in nothing but that length.
bool RowsAlike(const Job& a, const Job& b);

class Batch {
 public:
  Batch(const Network& network, Jobs jobs, const RunOptions& limits, MemoryBudget* budget);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // Runs operators until the run ends, or one of them ends after `pause_at`. Returns the time
  // spent.
  std::chrono::nanoseconds Advance(Clock::time_point pause_at);

  // If it is, and the status is OK, the jobs hold their outputs and timing.
  bool done() const { return done_; }
  const absl::Status& status() const { return status_; }

  const Jobs& jobs() const { return jobs_; }
  std::chrono::nanoseconds compute_time() const { return compute_time_; }

 private:
  absl::Status Start();
  absl::StatusOr<OwnedTensor> Join(size_t input) const;
  absl::Status StepUntil(Clock::time_point pause_at);
  absl::Status Distribute();

  const Network& network_;
  const Jobs jobs_;
  RunOptions options_;
  MemoryBudget* const budget_;

  int64_t rows_ = 0;
  std::vector<OwnedTensor> joined_;
  InputTensors inputs_;
  OutputTensors outputs_;
  std::optional<Workload> workload_;

  bool done_ = false;
  absl::Status status_;
  std::chrono::nanoseconds compute_time_{0};
};

}  // namespace tenon
