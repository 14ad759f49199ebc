#include "server/rpc/call.h"

#include <utility>

#include "proto/rpc.h"
#include "runtime/base/status.h"
#include "server/base/text.h"
#include "server/rpc/poller.h"

namespace tenon {

void Call::Timer::Cancel() {
  task_ = nullptr;
  alarm_.Cancel();
}

void Call::Timer::Happen(bool) {
  Call& call = call_;
  if (task_) task_();
  delete this;
  call.Release();
}

void Call::Listen(Poller& poller) {
  auto* call = new Call(poller);
  poller.Add(*call);
  // gRPC returns this tag only for a call that arrives, so OnArrival takes its hold.
  call->context_.AsyncNotifyWhenDone(static_cast<Event*>(&call->done_));
  poller.service().RequestCall(&call->context_, &call->stream_, &poller.queue(), &poller.queue(),
                               call->Held(call->arrival_));
}

Backend& Call::backend() const { return poller_.backend(); }

absl::string_view Call::Metadata(const char* key) const {
  const auto found = context_.client_metadata().find(key);
  if (found == context_.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

Clock::time_point Call::deadline() const {
  const gpr_timespec deadline = context_.raw_deadline();
  const gpr_timespec left = gpr_time_sub(deadline, gpr_now(deadline.clock_type));
  if (left.tv_sec > std::chrono::seconds(std::chrono::years(10)).count()) return kNever;
  return Clock::now() + std::chrono::seconds(left.tv_sec) + std::chrono::nanoseconds(left.tv_nsec);
}

void Call::Write(grpc::ByteBuffer message) {
  if (is_over() || closed_) return;
  unsent_bytes_ += message.Length();
  outbox_.emplace_back().Swap(&message);
}

void Call::Finish(const absl::Status& status) {
  if (is_over()) return;
  status_ = ToGrpc(absl::Status(status.code(), Abridge(status.message())));
}

void Call::Resume(Task task) {
  poller_.Post([this, task = std::move(task)]() mutable {
    task();
    Release();
  });
}

void Call::Offload(ThreadPool& pool, Task work, Task then) {
  Hold();
  pool.Schedule([this, work = std::move(work), then = std::move(then)]() mutable {
    std::exchange(work, nullptr)();
    Resume(std::move(then));
  });
}

Call::Timer* Call::At(Clock::time_point time, Task task) {
  auto* timer = new Timer(*this, std::move(task));
  const gpr_timespec wait = gpr_time_from_nanos((time - Clock::now()).count(), GPR_TIMESPAN);
  timer->alarm_.Set(&poller_.queue(), gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), wait),
                    Held(*timer));
  return timer;
}

void Call::OnPhaseChange() {
  if (handler_ == nullptr) return;
  Hold();
  handler_->OnPhaseChange();
  Release();
}

void Call::Flush() {
  awaits_flush_ = false;
  flushing_ = true;
  Release();
}

void Call::OnArrival(bool ok) {
  poller_.NoteArrival(ok);
  if (!ok) return;
  Hold();
  if (const absl::Status refusal = Admit(); !refusal.ok()) {
    if (route_ != nullptr && route_->kind == Route::kInference) {
      backend().unrouted.RecordFailure(refusal.code());
    }
    Finish(refusal);
    return;
  }
  if (route_->kind == Route::kInference) poller_.CountInferenceCalls(1);
  handler_ = route_->make_handler(*this);
  can_read_ = true;
}

absl::Status Call::Admit() {
  const auto found = poller_.routes().find(context_.method());
  if (found == poller_.routes().end()) {
    return Unsupported("this port has no method ", context_.method());
  }
  route_ = &found->second;
  TENON_RETURN_IF_ERROR(CheckToken());
  const bool too_late = route_->kind == Route::kInference && backend().phase == Phase::kStopping;
  return too_late ? Stopping() : absl::OkStatus();
}

absl::Status Call::CheckToken() const {
  if (backend().tokens == nullptr || route_->kind == Route::kProbe) return absl::OkStatus();
  return backend().tokens->Check(Metadata("authorization"));
}

void Call::OnRead(bool ok) {
  reading_ = false;
  grpc::ByteBuffer message;
  message.Swap(&incoming_);
  // A stream must not outlast its token.
  if (ok) {
    if (const absl::Status refusal = CheckToken(); !refusal.ok()) Finish(refusal);
  }
  if (is_over()) return;
  can_read_ = ok;
  ok ? handler_->OnMessage(message) : handler_->OnEndOfMessages();
}

void Call::OnWritten(bool ok) {
  writing_ = false;
  closed_ = closed_ || !ok;
  if (closed_) return;
  unsent_bytes_ -= outbox_[sent_].Length();
  outbox_[sent_].Clear();
  if (++sent_ * 2 >= outbox_.size()) {
    outbox_.erase(outbox_.begin(), outbox_.begin() + std::exchange(sent_, 0));
  }
}

void Call::OnDone(bool) {
  cancelled_ = context_.IsCancelled();
  closed_ = true;
  if (handler_ != nullptr) handler_->OnClose();
}

void Call::Release() {
  if (can_read_ && !is_over() && !closed_ && handler_->WantsMessage()) {
    can_read_ = false;
    reading_ = true;
    stream_.Read(&incoming_, Held(read_));
  }
  if (!writing_ && !closed_) StartWrite();
  if (--holds_ > 0) return;
  Poller& poller = poller_;
  if (handler_ != nullptr && route_->kind == Route::kInference) poller.CountInferenceCalls(-1);
  poller.Remove(*this);
  delete this;
}

void Call::StartWrite() {
  const size_t unsent = unsent_messages();
  if (unsent == 0) flushing_ = false;
  if (unsent == 0 && !status_) return;
  if (reading_ && !flushing_ && !status_) {
    if (!std::exchange(awaits_flush_, true)) {
      Hold();
      poller_.FlushSoon(*this);
    }
    return;
  }
  writing_ = true;
  if (unsent == 0) {
    closed_ = true;
    stream_.Finish(*status_, Held(written_));
  } else if (unsent == 1 && status_ && status_->ok()) {
    closed_ = true;
    stream_.WriteAndFinish(outbox_[sent_], {}, *status_, Held(written_));
  } else {
    // Messages that are ready together go out in one system call. Not the first: its write would
    // wait for the call's headers to go, and they for the next write.
    grpc::WriteOptions options;
    if (std::exchange(has_written_, true) && unsent > 1) options.set_buffer_hint();
    stream_.Write(outbox_[sent_], options, Held(written_));
  }
}

Event* Call::Held(Event& event) {
  Hold();
  return &event;
}

}  // namespace tenon
