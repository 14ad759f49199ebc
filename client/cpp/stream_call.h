// One two-way call on a completion queue: messages are written in turn, and read as they come.
#pragma once

#include <deque>
#include <functional>

#include "client/cpp/connection.h"

namespace tenon {

// Every tag on a client's queue points at one of these, to be called with the operation's result.
using Completion = std::function<void(bool ok)>;

// Not thread-safe. Its callbacks run inside its Completions, and must not destroy it.
class StreamCall {
 public:
  // An error from `on_message` ends the call with that status.
  using OnMessage = std::function<absl::Status(const grpc::ByteBuffer&)>;
  // Called once, when no operation is left on the queue. The status is never OK.
  using OnEnd = std::function<void(const absl::Status&)>;

  StreamCall(const Connection& connection, const std::string& path, grpc::CompletionQueue& queue,
             OnMessage on_message, OnEnd on_end);
  StreamCall(const StreamCall&) = delete;
  StreamCall& operator=(const StreamCall&) = delete;

  // The last one tells the server that no more will come.
  void Write(grpc::ByteBuffer message, bool is_last = false);
  // Ends the call at once.
  void Cancel(const absl::Status& why);

  // Whether some message has yet to be handed to the network.
  bool is_writing() const { return writing_ && !broken_; }
  bool has_ended() const { return ended_; }

 private:
  void WriteNext();
  void OnWritten(bool ok);
  void OnRead(bool ok);
  void FinishIfIdle();

  const Connection& connection_;
  const OnMessage on_message_;
  const OnEnd on_end_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  std::deque<grpc::ByteBuffer> unwritten_;
  grpc::ByteBuffer incoming_;
  grpc::Status status_;
  absl::Status cancelled_;
  bool writing_ = true;  // Starting the call counts as the first write.
  bool reading_ = true;
  bool closing_ = false;
  bool broken_ = false;
  bool ended_ = false;
  Completion started_;
  Completion written_ = [this](bool ok) { OnWritten(ok); };
  Completion read_ = [this](bool ok) { OnRead(ok); };
  Completion finished_;
};

}  // namespace tenon
