#include "client/cpp/stream_call.h"

namespace tenon {

StreamCall::StreamCall(const Connection& connection, const std::string& path,
                       grpc::CompletionQueue& queue, OnMessage on_message, OnEnd on_end)
    : connection_(connection), on_message_(std::move(on_message)), on_end_(std::move(on_end)) {
  started_ = [this](bool ok) {
    call_->Read(&incoming_, &read_);
    OnWritten(ok);
  };
  finished_ = [this](bool) {
    ended_ = true;
    absl::Status status = cancelled_;
    // gRPC cancels a call that reaches a server just as it shuts down.
    if (status_.error_code() != grpc::CANCELLED) status.Update(connection_.Explain(status_));
    status.Update(absl::UnavailableError("the server ended the stream"));
    on_end_(status);
  };
  connection.Authorize(context_);
  call_ = connection.stub().PrepareCall(&context_, path, &queue);
  call_->StartCall(&started_);
}

void StreamCall::Write(grpc::ByteBuffer message, bool is_last) {
  closing_ = is_last;
  unwritten_.emplace_back().Swap(&message);
  if (!writing_) WriteNext();
}

void StreamCall::Cancel(const absl::Status& why) {
  cancelled_.Update(why);
  context_.TryCancel();
}

void StreamCall::WriteNext() {
  if (broken_ || unwritten_.empty()) return;
  writing_ = true;
  grpc::WriteOptions options;
  // Small messages that wait together leave in one packet.
  constexpr size_t kSmallMessage = 4096;
  if (unwritten_.size() > 1 && unwritten_.front().Length() < kSmallMessage)
    options.set_buffer_hint();
  if (closing_ && unwritten_.size() == 1) options.set_last_message();
  call_->Write(unwritten_.front(), options, &written_);
  unwritten_.pop_front();
}

void StreamCall::OnWritten(bool ok) {
  writing_ = false;
  broken_ = broken_ || !ok;
  WriteNext();
  FinishIfIdle();
}

void StreamCall::OnRead(bool ok) {
  if (!ok) {
    reading_ = false;
    broken_ = true;
    return FinishIfIdle();
  }
  if (cancelled_.ok()) {
    if (const absl::Status status = on_message_(incoming_); !status.ok()) Cancel(status);
  }
  call_->Read(&incoming_, &read_);
}

void StreamCall::FinishIfIdle() {
  if (!reading_ && !writing_) call_->Finish(&status_, &finished_);
}

}  // namespace tenon
