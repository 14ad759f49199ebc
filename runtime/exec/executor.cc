#include "runtime/exec/executor.h"

#include <algorithm>

#include "runtime/base/arithmetic.h"
#include "runtime/base/bytes.h"

namespace tenon {
namespace {

size_t StagedSize(const ConstTensor& tensor) {
  return tensor.is_padded() ? 0 : RoundUp(tensor.bytes().size() + 1, kAlignment);
}

}  // namespace

absl::Status Execution::Start(const Program& program, const InputTensors& inputs,
                              OutputTensors& outputs, const RunOptions& options) {
  run_.Begin(options);
  TENON_RETURN_IF_ERROR(run_.CheckAlive());
  outputs_ = &outputs;
  size_t staged = 0;
  for (const InputTensor& input : inputs) staged += StagedSize(input.tensor);
  TENON_ASSIGN_OR_RETURN(std::byte * staging, run_.Staging(staged));
  frame_.values().resize(inputs.size());
  for (const auto& [id, tensor] : inputs) {
    LiveValue& value = frame_.values()[id] = {{tensor.shape(), tensor.type()}, tensor.bytes()};
    if (tensor.is_padded()) continue;
    CopyBytes(value.bytes, staging);
    value.bytes = {staging, value.bytes.size()};
    staging += StagedSize(tensor);
  }
  return frame_.Start(program, outputs);
}

absl::Status Execution::Step() {
  TENON_RETURN_IF_ERROR(frame_.Advance());
  if (!frame_.done()) return absl::OkStatus();
  for (OutputTensor& output : *outputs_) TENON_RETURN_IF_ERROR(Deliver(output));
  return absl::OkStatus();
}

absl::Status Execution::Deliver(OutputTensor& output) {
  const LiveValue& value = frame_.values()[output.id];
  if (!output.destination) {
    TENON_ASSIGN_OR_RETURN(output.allocated, ToOwned(run_, value));
    return absl::OkStatus();
  }
  const Tensor& target = *output.destination;
  if (target.type() != value.info.type || target.shape() != value.info.shape) {
    return Invalid("output ", output.id, " is ", value.info.ToString(), ", but its memory is for ",
                   target.info().ToString());
  }
  if (target.bytes().data() != value.bytes.data()) {
    CopyBytes(value.bytes, target.mutable_bytes().data());
  }
  return absl::OkStatus();
}

Executor::~Executor() {
  for (Slot& slot : slots_) delete slot.idle.load();
}

Executor::Slot& Executor::SlotNear(size_t distance) {
  static std::atomic<size_t> threads_seen = 0;
  thread_local const size_t home = threads_seen++;
  return slots_[(home + distance) % slots_.size()];
}

std::unique_ptr<Execution> Executor::Acquire() {
  for (size_t distance = 0; distance < slots_.size(); ++distance) {
    std::atomic<Execution*>& idle = SlotNear(distance).idle;
    if (idle.load(std::memory_order_relaxed) == nullptr) continue;
    if (std::unique_ptr<Execution> execution{idle.exchange(nullptr)}) {
      idle_bytes_.fetch_sub(execution->run_.kept_bytes(), std::memory_order_relaxed);
      return execution;
    }
  }
  return std::make_unique<Execution>(plans_, pool_, budget_);
}

void Executor::Release(std::unique_ptr<Execution> execution) {
  // One huge request should not tie up its memory for good, nor any arena while memory is short.
  constexpr size_t kMaxKeptBytes = size_t{256} << 20;
  execution->frame_.Clear();
  if (execution->run_.kept_bytes() > kMaxKeptBytes ||
      (budget_ != nullptr && budget_->used() > budget_->limit() / 2 &&
       execution->run_.kept_bytes() > budget_->limit() / 256)) {
    execution->run_.ReleaseMemory();
  }
  const size_t bytes = execution->run_.kept_bytes();
  idle_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  Execution* const released = execution.release();
  for (size_t distance = 0; distance < slots_.size(); ++distance) {
    Execution* empty = nullptr;
    if (SlotNear(distance).idle.compare_exchange_strong(empty, released)) return;
  }
  idle_bytes_.fetch_sub(bytes, std::memory_order_relaxed);
  delete released;
}

}  // namespace tenon
