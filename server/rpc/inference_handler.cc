#include "server/rpc/inference_handler.h"

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "runtime/base/status.h"
#include "server/base/log.h"

namespace tenon {
namespace {

// Copying or converting more than this would keep a poller from its other calls.
constexpr size_t kMostBytesDecodedHere = size_t{2} << 20;
// A client gives up at its deadline a moment before the server's copy of it passes.
constexpr std::chrono::milliseconds kDeadlineSkew(20);

class InferenceHandler;

// One request, from its first message until it is answered and its job is back.
struct Exchange final : Job {
  explicit Exchange(InferenceHandler& owner) : handler(owner) {}
  void Done() override;

  InferenceHandler& handler;
  std::list<Exchange>::iterator place;
  InferenceRequest request;
  ModelHandle model;
  Clock::time_point arrival;
  size_t bytes = 0;  // What it counts for against the stream's cap.
  int64_t rows = 1;
  Call::Timer* timer = nullptr;
  bool is_with_scheduler = false;
  // Set once. A timeout or a cancellation answers before the job is back.
  std::optional<InferenceAnswer> answer;
  bool is_sent = false;
};

class InferenceHandler final : public Handler {
 public:
  InferenceHandler(Call& call, std::unique_ptr<Adapter> adapter, CallShape shape)
      : call_(call), backend_(call.backend()), adapter_(std::move(adapter)), shape_(shape) {
    if (shape.client_resends && backend_.options.connection_age.count() > 0) {
      age_timer_ = call.At(FromNow(backend_.options.connection_age), [this] {
        age_timer_ = nullptr;
        is_too_old_ = true;
        EndIfTooOld();
      });
    }
  }

  bool WantsMessage() const override {
    if (ending_ || is_decoding_) return false;
    return exchanges_.size() + call_.unsent_messages() < backend_.options.stream_requests &&
           held_bytes_ + call_.unsent_bytes() < backend_.options.stream_bytes;
  }

  void OnMessage(grpc::ByteBuffer message) override {
    if (ending_) return;
    if (incoming_.empty()) incoming_.emplace_back(*this);
    incoming_.front().arrival = Clock::now();
    incoming_.front().bytes += message.Length();
    if (incoming_.front().bytes <= kMostBytesDecodedHere) {
      Decode(message);
      OnDecoded();
      return;
    }
    is_decoding_ = true;
    call_.Offload(backend_.helpers, [this, message] { Decode(message); }, [this] { OnDecoded(); });
  }

  void OnEndOfMessages() override {
    if (!shape_.is_stream) return StopReading(Invalid("the call holds no request"));
    StopReading(incoming_.empty() ? absl::OkStatus()
                                  : Invalid("the stream ended in the middle of a request"));
  }

  void OnClose() override {
    if (age_timer_ != nullptr) std::exchange(age_timer_, nullptr)->Cancel();
    if (exchanges_.empty()) return;
    const absl::Status status = Clock::now() + kDeadlineSkew >= deadline_
                                    ? absl::DeadlineExceededError("the call's deadline passed")
                                    : absl::CancelledError("the call was cancelled");
    for (Exchange& exchange : exchanges_) Abandon(exchange, status);
    for (auto next = exchanges_.begin(); next != exchanges_.end();) Send(*next++);
  }

  void OnPhaseChange() override {
    if (shape_.is_stream && backend_.phase == Phase::kStopping) StopReading(Stopping());
  }

  // On the thread that ran the job, which also does the work of making its answer.
  void OnJobDone(Exchange& exchange) {
    call_.Resume([this, &exchange, answer = AnswerOf(exchange)]() mutable {
      exchange.is_with_scheduler = false;
      Conclude(exchange, std::move(answer));
      Deliver(exchange);
    });
  }

 private:
  // Touches nothing but `incoming_` and `is_whole_`, so that it can run on another thread.
  void Decode(const grpc::ByteBuffer& message) {
    Exchange& exchange = incoming_.front();
    is_whole_ = adapter_->Decode(message, exchange.request);
    if (!is_whole_.value_or(false)) return;
    exchange.status =
        BindRequest(backend_, exchange.arrival, exchange.request, exchange.model, exchange);
  }

  void OnDecoded() {
    is_decoding_ = false;
    if (!is_whole_.ok()) {
      backend_.unrouted.RecordFailure(is_whole_.status().code());
      StopReading(is_whole_.status());
    } else if (*is_whole_ && !call_.is_over()) {
      exchanges_.splice(exchanges_.end(), incoming_);
      exchanges_.back().place = std::prev(exchanges_.end());
      if (!shape_.is_stream) ending_ = absl::OkStatus();
      Begin(exchanges_.back());
      EndIfTooOld();
    }
    FinishIfDrained();
  }

  void Begin(Exchange& exchange) {
    held_bytes_ += exchange.bytes;
    if (!exchange.status.ok()) {
      exchange.inputs.clear();
      Conclude(exchange, {.status = exchange.status});
      return Deliver(exchange);
    }
    if (exchange.model->signature.has_batch_axis) exchange.rows = RowsOf(exchange);
    // gRPC itself reports the call's deadline; the request's own need a timer.
    const Clock::time_point start_by = exchange.start_by;
    const Clock::time_point finish_by = exchange.finish_by;
    exchange.finish_by = std::min(finish_by, deadline_);
    if (backend_.scheduler.Submit(*exchange.model->queues, exchange)) {
      Conclude(exchange, AnswerOf(exchange));
      return Deliver(exchange);
    }
    exchange.is_with_scheduler = true;
    call_.Hold();
    SetTimer(exchange, start_by, finish_by);
  }

  void SetTimer(Exchange& exchange, Clock::time_point start_by, Clock::time_point finish_by) {
    if (std::min(start_by, finish_by) == kNever) return;
    exchange.timer = call_.At(std::min(start_by, finish_by), [=, this, &exchange] {
      exchange.timer = nullptr;
      if (finish_by <= start_by) {
        Abandon(exchange, absl::DeadlineExceededError("the request's timeout expired"));
      } else if (backend_.scheduler.Withdraw(*exchange.model->queues, exchange)) {
        TakeBack(exchange);
        Conclude(exchange, {.status = QueueTimeout()});
      } else {
        return SetTimer(exchange, kNever, finish_by);
      }
      Deliver(exchange);
    });
  }

  void Abandon(Exchange& exchange, const absl::Status& status) {
    if (exchange.answer) return;
    if (backend_.scheduler.Cancel(*exchange.model->queues, exchange)) TakeBack(exchange);
    Conclude(exchange, {.status = status});
  }

  // For a job that the scheduler has returned without calling Done.
  void TakeBack(Exchange& exchange) {
    exchange.is_with_scheduler = false;
    exchange.inputs.clear();
    call_.Unhold();
  }

  InferenceAnswer AnswerOf(Exchange& exchange) const {
    InferenceAnswer answer =
        MakeAnswer(exchange.request, *exchange.model, exchange, &backend_.budget);
    const absl::Status sendable = adapter_->CheckSendable(answer);
    return sendable.ok() ? std::move(answer) : InferenceAnswer{.status = sendable};
  }

  // The first answer counts.
  void Conclude(Exchange& exchange, InferenceAnswer answer) {
    if (exchange.answer) return;
    if (exchange.timer != nullptr) std::exchange(exchange.timer, nullptr)->Cancel();
    Record(exchange, answer);
    held_bytes_ -= std::exchange(exchange.bytes, 0);
    for (const WireTensor& output : answer.outputs) exchange.bytes += output.size();
    held_bytes_ += exchange.bytes;
    exchange.answer = std::move(answer);
  }

  void Record(const Exchange& exchange, const InferenceAnswer& answer) const {
    const Clock::time_point now = Clock::now();
    ModelStats& stats = exchange.model ? *exchange.model->stats : backend_.unrouted;
    if (answer.status.ok()) {
      stats.RecordSuccess(exchange.arrival, now, answer.timing, exchange.rows);
    } else {
      stats.RecordFailure(answer.status.code(), now - exchange.arrival);
    }
    if (!backend_.options.log_requests) return;
    constexpr std::chrono::microseconds kUnit(1);
    LogFields(LogLevel::kInfo, "request",
              {{"model", exchange.request.model},
               {"version", exchange.model ? exchange.model->version : exchange.request.version},
               {"id", exchange.request.id},
               {"peer", call_.peer()},
               {"status", absl::StatusCodeToString(answer.status.code())},
               {"error", answer.status.message()},
               {"total_us", (now - exchange.arrival) / kUnit},
               {"queue_us", answer.timing.queue / kUnit},
               {"compute_us", answer.timing.compute / kUnit},
               {"batch_size", int64_t{answer.timing.batch_size}}});
  }

  // Sends whatever the order allows, now that `exchange` has its answer. It may be gone after.
  void Deliver(Exchange& exchange) {
    if (!shape_.is_ordered || exchange.is_sent) {
      Send(exchange);
    } else {
      for (auto next = exchanges_.begin(); next != exchanges_.end() && next->answer;) Send(*next++);
    }
    FinishIfDrained();
  }

  // Writes the answer unless that has been done, and forgets the exchange if its job is back.
  void Send(Exchange& exchange) {
    if (!std::exchange(exchange.is_sent, true)) {
      InferenceAnswer& answer = *exchange.answer;
      if (!answer.status.ok() && shape_.failure_ends_call) call_.Finish(answer.status);
      if (!call_.is_over()) {
        for (auto& message : adapter_->Encode(exchange.request, answer)) call_.Write(message);
      }
      answer.outputs.clear();
      held_bytes_ -= exchange.bytes;
    }
    if (!exchange.is_with_scheduler) exchanges_.erase(exchange.place);
  }

  // Only between requests, or one that takes longer than the age to send could never be served.
  void EndIfTooOld() {
    if (!is_too_old_ || !incoming_.empty()) return;
    StopReading(absl::UnavailableError("the stream has reached the server's maximum age"));
  }

  // The call will end with `status` once every request that it has read is answered.
  void StopReading(const absl::Status& status) {
    if (!ending_) ending_ = status;
    FinishIfDrained();
  }

  void FinishIfDrained() {
    if (ending_ && !is_decoding_ && std::ranges::all_of(exchanges_, &Exchange::is_sent)) {
      call_.Finish(*ending_);
    }
  }

  Call& call_;
  Backend& backend_;
  const std::unique_ptr<Adapter> adapter_;
  const CallShape shape_;
  const Clock::time_point deadline_ = call_.deadline();
  Call::Timer* age_timer_ = nullptr;
  bool is_too_old_ = false;

  // The request whose messages are arriving, if there is one.
  std::list<Exchange> incoming_;
  absl::StatusOr<bool> is_whole_ = false;
  bool is_decoding_ = false;

  std::list<Exchange> exchanges_;  // In order of arrival.
  size_t held_bytes_ = 0;
  std::optional<absl::Status> ending_;
};

void Exchange::Done() { handler.OnJobDone(*this); }

}  // namespace

std::unique_ptr<Handler> MakeInferenceHandler(Call& call, std::unique_ptr<Adapter> adapter,
                                              CallShape shape) {
  return std::make_unique<InferenceHandler>(call, std::move(adapter), shape);
}

}  // namespace tenon
