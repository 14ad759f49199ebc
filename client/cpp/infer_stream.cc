#include <optional>

#include "absl/strings/numbers.h"
#include "client/cpp/client.h"
#include "client/cpp/messages.h"
#include "client/cpp/stream_call.h"
#include "proto/rpc.h"
#include "runtime/base/status.h"

namespace tenon {

// Has no thread of its own: Send and Receive both work the queue, so that answers are read even
// while a write waits for the server.
class InferStream::State {
 public:
  State(std::shared_ptr<const Connection> connection, bool for_one_request)
      : connection_(std::move(connection)), for_one_request_(for_one_request) {}

  ~State() {
    // Its end follows the answer closely, and proxies take many cancelled calls for an attack.
    const TimePoint soon = TimePoint::clock::now() + std::chrono::milliseconds(100);
    while (for_one_request_ && call_ && Advance(soon)) {
    }
    if (call_) call_->Cancel(absl::CancelledError());
    while (call_) Advance(TimePoint::max());
  }

  void Send(const Request& request) {
    // Learns of a call that ended while nobody was looking.
    while (call_ && Advance(TimePoint())) {
    }
    v1::InferRequest head = RequestHead(request, connection_->options().timeout);
    head.set_id(absl::StrCat(first_id_ + pending_.size()));
    // Raw tensors are only viewed, which cannot fail.
    const std::vector<WireTensor> inputs = *EncodeTensors(request.inputs, WireEncoding::kRaw);
    const Pending& sent = pending_.emplace_back(
        Pending{WriteChunks(head, inputs, kChunkBytes), connection_->Deadline()});
    Write(sent);
    while (call_ && call_->is_writing() && Advance(sent.deadline)) {
    }
  }

  absl::StatusOr<Answer> Receive() {
    if (pending_.empty()) return absl::FailedPreconditionError("no request awaits its answer");
    Pending& oldest = pending_.front();
    while (!oldest.answer) {
      if (!Advance(oldest.deadline)) oldest.answer = connection_->TimedOut();
    }
    absl::StatusOr<Answer> answer = *std::move(oldest.answer);
    pending_.pop_front();
    ++first_id_;
    return answer;
  }

  size_t pending() const { return pending_.size(); }

 private:
  using TimePoint = Connection::TimePoint;

  struct Pending {
    std::vector<grpc::ByteBuffer> messages;
    TimePoint deadline;
    std::optional<absl::StatusOr<Answer>> answer;
  };

  void Write(const Pending& request) {
    if (!call_) {
      reader_ = AnswerReader();
      call_ = std::make_unique<StreamCall>(
          *connection_, absl::StrCat(kTenonPath, "InferStream"), queue_,
          [this](const grpc::ByteBuffer& message) { return Read(message); },
          [this](const absl::Status& status) { end_ = status; });
    }
    for (const grpc::ByteBuffer& message : request.messages) {
      call_->Write(message, for_one_request_ && &message == &request.messages.back());
    }
  }

  absl::Status Read(const grpc::ByteBuffer& message) {
    TENON_ASSIGN_OR_RETURN(const bool is_whole, reader_.Read(message));
    if (!is_whole) return absl::OkStatus();
    uint64_t id = 0;
    if (!absl::SimpleAtoi(reader_.id(), &id) || id >= first_id_ + pending_.size()) {
      return absl::InternalError("the server answered a request that was not sent");
    }
    absl::StatusOr<Answer> answer = reader_.Take();
    fruitless_calls_ = 0;
    // One that came too late has been given up.
    if (id >= first_id_) pending_[id - first_id_] = {.answer = std::move(answer)};
    return absl::OkStatus();
  }

  // Handles one event, unless the deadline comes first.
  bool Advance(TimePoint deadline) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
    (*static_cast<Completion*>(tag))(ok);
    if (call_->has_ended()) ResendOrFail();
    return true;
  }

  // A run changes nothing on a server, so a request may safely go twice.
  void ResendOrFail() {
    constexpr int kMostCalls = 3;
    call_.reset();
    const bool resend = absl::IsUnavailable(end_) && ++fruitless_calls_ < kMostCalls;
    if (!resend) fruitless_calls_ = 0;
    for (Pending& request : pending_) {
      if (request.answer) continue;
      if (resend) {
        Write(request);
      } else {
        request.answer = end_;
      }
    }
  }

  const std::shared_ptr<const Connection> connection_;
  const bool for_one_request_;
  ScopedQueue queue_;
  std::unique_ptr<StreamCall> call_;
  absl::Status end_;
  int fruitless_calls_ = 0;
  AnswerReader reader_;
  std::deque<Pending> pending_;
  uint64_t first_id_ = 0;
};

InferStream::InferStream(std::shared_ptr<const Connection> connection, bool for_one_request)
    : state_(std::make_unique<State>(std::move(connection), for_one_request)) {}
InferStream::InferStream(InferStream&&) noexcept = default;
InferStream& InferStream::operator=(InferStream&&) noexcept = default;
InferStream::~InferStream() = default;

void InferStream::Send(const Request& request) { state_->Send(request); }
absl::StatusOr<Answer> InferStream::Receive() { return state_->Receive(); }
size_t InferStream::pending() const { return state_->pending(); }

}  // namespace tenon
