// One pass through one program: the network's own, or a branch or loop body inside it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/exec/run.h"
#include "runtime/tensor/binding.h"

namespace tenon {

class Frame {
 public:
  explicit Frame(Run& run);
  ~Frame();

  // The program's inputs before Start; its outputs once done.
  std::vector<LiveValue>& values() { return values_; }

  // `wanted` are the outputs that a caller asked for, whose memory is written directly if it can
  // be.
  absl::Status Start(const Program& program, std::span<const OutputTensor> wanted = {});
  // Runs one operator, which may be inside a branch or a loop.
  absl::Status Advance();
  bool done() const { return stage_ == nullptr; }
  // Lets go of every value and plan.
  void Clear();

 private:
  struct DynamicNode;

  absl::Status BeginStage(const Boundary& start);
  absl::Status CheckOutputLimit() const;
  absl::Status AllocateBlocks();
  absl::Status RunStep(const Step& step);
  absl::Status EndStage();
  absl::Status BeginDynamicNode();
  absl::Status AdvanceSubroutine();
  absl::Status EndDynamicNode();
  LiveValue* FindLive(ValueId value);
  std::byte* Address(const Location& location) const;

  Run& run_;
  const Program* program_ = nullptr;
  std::span<const OutputTensor> wanted_;
  size_t held_outside_ = 0;

  std::shared_ptr<const Stage> stage_;
  size_t next_step_ = 0;
  std::vector<LiveValue> values_;  // The stage's imports, then its blocks.
  std::vector<LiveValue> exported_;
  std::vector<uintptr_t> bases_;
  std::vector<void*> operands_;
  // The data-dependent node after the stage, while it runs.
  std::unique_ptr<DynamicNode> dynamic_;
};

// The value as a tensor of its own: its memory if the run allocated that, or else a copy.
absl::StatusOr<OwnedTensor> ToOwned(Run& run, const LiveValue& value);

}  // namespace tenon
