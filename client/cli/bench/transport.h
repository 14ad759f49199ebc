// How a load test's requests travel: each in a call of its own, or many on a stream.
#pragma once

#include <span>

#include "client/cli/bench/dialect.h"
#include "client/cli/bench/tally.h"
#include "client/cpp/stream_call.h"

namespace tenon::cli {

using Connections = std::span<const std::shared_ptr<const Connection>>;

// Its owner calls the Completions that come off the queue, and keeps it to one thread at a time.
class Transport {
 public:
  // Called once for each Send, from a Completion. It must not call Send.
  using OnAnswer = std::function<void(size_t id, const absl::StatusOr<Answer>&)>;

  virtual ~Transport() = default;

  // Ids are small, and one is used again only after its answer. `messages` must outlast that.
  virtual void Send(size_t id, const Messages& messages, Clock::time_point due) = 0;
  // Ends all that is under way. The transport may be destroyed once it is idle.
  virtual void Cancel() = 0;
  virtual bool idle() const = 0;
};

// The connections take turns. All the arguments must outlive the transport.
std::unique_ptr<Transport> MakeTransport(const Dialect& dialect, Connections connections,
                                         grpc::CompletionQueue& queue,
                                         Transport::OnAnswer on_answer);

}  // namespace tenon::cli
