#include "client/cli/bench/transport.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

// What the calls or streams of one transport share.
struct Route {
  const Dialect& dialect;
  std::string path;
  grpc::CompletionQueue& queue;
  Transport::OnAnswer on_answer;
};

// One call after another, each for one request.
class CallSlot {
 public:
  CallSlot(const Route& route, size_t id) : route_(route), id_(id) {}

  void Start(const Connection& connection, const grpc::ByteBuffer& request, Clock::time_point due) {
    connection_ = &connection;
    request_ = &request;
    due_ = due;
    connection.Authorize(context_.emplace());
    if (connection.options().timeout.count() > 0) {
      context_->set_deadline(connection.Deadline() - (Clock::now() - due));
    }
    if (!reader_) reader_.emplace(route_.dialect);
    if (route_.dialect.protocol == Protocol::kOpenInference) {
      unary_ = connection.stub().PrepareUnaryCall(&*context_, route_.path, request, &route_.queue);
      unary_->StartCall();
      unary_->Finish(&incoming_, &status_, &finished_);
      return;
    }
    // The headers wait for the request, and so starting gives no event.
    context_->set_initial_metadata_corked(true);
    chunked_ = connection.stub().PrepareCall(&*context_, route_.path, &route_.queue);
    chunked_->StartCall(nullptr);
    chunked_->WriteLast(request, {}, &written_);
  }

  bool busy() const { return context_.has_value(); }
  void Cancel() {
    if (busy()) context_->TryCancel();
  }

 private:
  void OnRead(bool ok) {
    if (ok) is_whole_ = reader_->Read(incoming_);
    if (ok && is_whole_.ok() && !*is_whole_) return chunked_->Read(&incoming_, &read_);
    if (!is_whole_.ok()) Cancel();
    chunked_->Finish(&status_, &finished_);
  }

  absl::StatusOr<Answer> Outcome() {
    if (unary_ && status_.ok()) is_whole_ = reader_->Read(incoming_);
    TENON_ASSIGN_OR_RETURN(const bool is_whole, std::exchange(is_whole_, false));
    if (!status_.ok()) return connection_->Explain(status_);
    if (!is_whole) return absl::DataLossError("the call ended before its answer did");
    return reader_->Take();
  }

  void OnFinished() {
    const absl::StatusOr<Answer> answer = Outcome();
    if (!answer.ok()) reader_.reset();  // It may hold half an answer.
    unary_.reset();
    chunked_.reset();
    context_.reset();
    incoming_.Clear();
    // gRPC itself repeats a unary call that met a closing connection, but not always a chunked one.
    is_repeat_ =
        std::exchange(was_unsent_, false) && absl::IsUnavailable(answer.status()) && !is_repeat_;
    if (is_repeat_) return Start(*connection_, *request_, due_);
    route_.on_answer(id_, answer);
  }

  const Route& route_;
  const size_t id_;
  const Connection* connection_ = nullptr;
  const grpc::ByteBuffer* request_ = nullptr;
  Clock::time_point due_;
  bool was_unsent_ = false;
  bool is_repeat_ = false;
  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> unary_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> chunked_;
  std::optional<ReplyReader> reader_;
  grpc::ByteBuffer incoming_;
  grpc::Status status_;
  absl::StatusOr<bool> is_whole_ = false;
  Completion written_ = [this](bool ok) {
    was_unsent_ = !ok;
    chunked_->Read(&incoming_, &read_);
  };
  Completion read_ = [this](bool ok) { OnRead(ok); };
  Completion finished_ = [this](bool) { OnFinished(); };
};

class CallTransport : public Transport {
 public:
  CallTransport(Route route, Connections connections)
      : route_(std::move(route)), connections_(connections) {}

  void Send(size_t id, const Messages& messages, Clock::time_point due) override {
    while (slots_.size() <= id) slots_.emplace_back(route_, slots_.size());
    slots_[id].Start(*connections_[turn_++ % connections_.size()], messages[0], due);
  }
  void Cancel() override { std::ranges::for_each(slots_, &CallSlot::Cancel); }
  bool idle() const override { return std::ranges::none_of(slots_, &CallSlot::busy); }

 private:
  const Route route_;
  const Connections connections_;
  std::deque<CallSlot> slots_;
  size_t turn_ = 0;
};

// One stream after another on one connection, for as long as there are requests.
class StreamSlot {
 public:
  StreamSlot(const Route& route, const Connection& connection)
      : route_(route), connection_(connection) {}

  void Send(size_t id, const Messages& messages) {
    if (idle()) {
      ended_call_ = std::move(call_);  // This may be running inside it.
      reader_.emplace(route_.dialect);
      call_ = std::make_unique<StreamCall>(
          connection_, route_.path, route_.queue,
          [this](const grpc::ByteBuffer& message) { return Read(message); },
          [this](const absl::Status& status) { OnEnd(status); });
    }
    unanswered_.emplace_back(id, &messages);
    call_->Write(route_.dialect.WithId(messages[0], id));
    for (const grpc::ByteBuffer& message : std::span(messages).subspan(1)) call_->Write(message);
  }

  bool idle() const { return !call_ || call_->has_ended(); }
  void Cancel() {
    if (!idle()) call_->Cancel(absl::CancelledError());
  }

 private:
  // Between answers. The stream that takes over may itself meet a connection that is closing.
  static constexpr int kMostResends = 2;

  using Sent = std::pair<size_t, const Messages*>;

  absl::Status Read(const grpc::ByteBuffer& message) {
    TENON_ASSIGN_OR_RETURN(const bool is_whole, reader_->Read(message));
    if (!is_whole) return absl::OkStatus();
    // Some servers leave the id out of an error. They answer in order.
    auto found = unanswered_.begin();
    if (size_t id = 0; absl::SimpleAtoi(reader_->id(), &id)) {
      found = std::ranges::find(unanswered_, id, &Sent::first);
    }
    if (found == unanswered_.end()) return absl::InternalError("an answer came to no request");
    const size_t id = found->first;
    unanswered_.erase(found);
    resends_left_ = kMostResends;
    route_.on_answer(id, reader_->Take());
    return absl::OkStatus();
  }

  // A server that is stopping hands requests back unrun. Their clocks keep running.
  void OnEnd(const absl::Status& status) {
    const bool resend = absl::IsUnavailable(status) && resends_left_ > 0;
    if (resend) --resends_left_;
    for (const auto& [id, messages] : std::exchange(unanswered_, {})) {
      resend ? Send(id, *messages) : route_.on_answer(id, status);
    }
  }

  const Route& route_;
  const Connection& connection_;
  std::unique_ptr<StreamCall> call_;
  std::unique_ptr<StreamCall> ended_call_;
  std::optional<ReplyReader> reader_;
  std::deque<Sent> unanswered_;
  int resends_left_ = kMostResends;
};

class StreamTransport : public Transport {
 public:
  StreamTransport(Route route, Connections connections) : route_(std::move(route)) {
    for (const auto& connection : connections) slots_.emplace_back(route_, *connection);
  }

  void Send(size_t id, const Messages& messages, Clock::time_point) override {
    slots_[turn_++ % slots_.size()].Send(id, messages);
  }
  void Cancel() override { std::ranges::for_each(slots_, &StreamSlot::Cancel); }
  bool idle() const override { return std::ranges::all_of(slots_, &StreamSlot::idle); }

 private:
  const Route route_;
  std::deque<StreamSlot> slots_;
  size_t turn_ = 0;
};

}  // namespace

std::unique_ptr<Transport> MakeTransport(const Dialect& dialect, Connections connections,
                                         grpc::CompletionQueue& queue,
                                         Transport::OnAnswer on_answer) {
  Route route = {dialect, dialect.Path(), queue, std::move(on_answer)};
  if (dialect.stream) return std::make_unique<StreamTransport>(std::move(route), connections);
  return std::make_unique<CallTransport>(std::move(route), connections);
}

}  // namespace tenon::cli
