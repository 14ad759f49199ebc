// What the frames of one run share: its limits, its arena and its way to plans. A Run is used again
// and again, by one thread at a time, so that a warm run allocates nothing and takes no lock.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "runtime/base/run_options.h"
#include "runtime/exec/plan_cache.h"

namespace tenon {

// A control-flow operator at work, which its frame drives so that a run can pause inside it. Each
// call sets `values` to the inputs of a subgraph and returns that; the next call finds its outputs
// there. The last call writes the operator's own outputs, and returns null.
using Subroutine =
    absl::AnyInvocable<absl::StatusOr<const Program*>(std::vector<LiveValue>& values)>;

class Run : public RunServices {
 public:
  Run(PlanCache& plans, ThreadPool* pool, MemoryBudget* budget)
      : plans_(plans), pool_(pool), budget_(budget) {}

  void Begin(const RunOptions& options);

  ThreadPool* pool() const { return options_.takes_help ? pool_ : nullptr; }
  const RunOptions& options() const { return options_; }
  // CANCELLED or DEADLINE_EXCEEDED if the run should stop.
  absl::Status CheckAlive() const;

  absl::StatusOr<std::shared_ptr<const Stage>> FindStage(const Program& program,
                                                         const Boundary& start,
                                                         std::span<const LiveValue> values);

  // The bytes that count against the memory limit. A frame sets them back as its values die.
  size_t held() const { return held_; }
  void SetHeld(size_t bytes) { held_ = bytes; }
  absl::Status Hold(size_t bytes);
  absl::StatusOr<Buffer> AllocateBytes(size_t size);
  absl::StatusOr<OwnedTensor> Allocate(const TensorInfo& info) override;
  Run* run() override { return this; }

  // How EvaluateDynamic leaves its work to the frame, which keeps its inputs and outputs in place.
  void Defer(Subroutine subroutine) { deferred_ = std::move(subroutine); }
  Subroutine TakeDeferred() { return std::exchange(deferred_, nullptr); }

  // One arena serves every stage, since nothing in it outlives its stage.
  absl::StatusOr<std::byte*> Arena(size_t size) { return Reuse(arena_, size); }
  // For copies of the inputs that are not padded.
  absl::StatusOr<std::byte*> Staging(size_t size) { return Reuse(staging_, size); }
  size_t kept_bytes() const { return arena_.size() + staging_.size(); }
  void ReleaseMemory() { arena_ = staging_ = {}; }

 private:
  absl::StatusOr<std::byte*> Reuse(Buffer& buffer, size_t size);

  PlanCache& plans_;
  ThreadPool* const pool_;
  MemoryBudget* const budget_;
  RunOptions options_;
  size_t held_ = 0;
  Buffer arena_;
  Buffer staging_;
  Subroutine deferred_;

  std::string key_;
  // The last run's stages in its order, which this one most likely repeats.
  std::array<std::shared_ptr<const Stage>, 64> recent_;
  size_t stages_begun_ = 0;
};

}  // namespace tenon
