#include "runtime/exec/run.h"

namespace tenon {

void Run::Begin(const RunOptions& options) {
  options_ = options;
  held_ = 0;
  stages_begun_ = 0;
}

absl::Status Run::CheckAlive() const {
  using Clock = std::chrono::steady_clock;
  if (options_.cancelled != nullptr && options_.cancelled->load(std::memory_order_relaxed)) {
    return absl::CancelledError("the run was cancelled");
  }
  if (options_.deadline != Clock::time_point::max() && Clock::now() >= options_.deadline) {
    return absl::DeadlineExceededError("the run passed its deadline");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Stage>> Run::FindStage(const Program& program,
                                                            const Boundary& start,
                                                            std::span<const LiveValue> values) {
  WriteStageKey(program, start, values, key_);
  std::shared_ptr<const Stage>& stage = recent_[stages_begun_++ % recent_.size()];
  if (!stage || stage->key != key_) stage = plans_.Find(key_);
  if (!stage) {
    const size_t room = budget_ == nullptr ? SIZE_MAX : budget_->limit() - budget_->used();
    TENON_ASSIGN_OR_RETURN(
        Stage planned, PlanStage(program, start, values, std::min(room, options_.memory_limit)));
    stage = std::make_shared<const Stage>(std::move(planned));
    plans_.Insert(stage);
  }
  return stage;
}

absl::Status Run::Hold(size_t bytes) {
  if (held_ + bytes > options_.memory_limit) {
    return Exhausted("the run needs at least ", held_ + bytes, " bytes of memory; the limit is ",
                     options_.memory_limit);
  }
  held_ += bytes;
  return absl::OkStatus();
}

absl::StatusOr<Buffer> Run::AllocateBytes(size_t size) {
  TENON_RETURN_IF_ERROR(Hold(size));
  return Buffer::Allocate(size, budget_);
}

absl::StatusOr<OwnedTensor> Run::Allocate(const TensorInfo& info) {
  TENON_ASSIGN_OR_RETURN(const size_t size, ByteSize(info.type, info.shape));
  TENON_ASSIGN_OR_RETURN(Buffer buffer, AllocateBytes(size));
  return OwnedTensor::Create(info, std::move(buffer));
}

absl::StatusOr<std::byte*> Run::Reuse(Buffer& buffer, size_t size) {
  TENON_RETURN_IF_ERROR(Hold(size));
  if (buffer.data() == nullptr || buffer.size() < size) {
    buffer = {};
    TENON_ASSIGN_OR_RETURN(buffer, Buffer::Allocate(size, budget_));
  }
  return buffer.data();
}

}  // namespace tenon
