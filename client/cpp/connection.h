// The channel beneath a Client, for code that makes calls of its own. It needs gRPC's headers.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client_options.h"
#include "proto/wire.h"

namespace tenon {

class Connection {
 public:
  using TimePoint = std::chrono::system_clock::time_point;

  // Each has sockets of its own.
  static absl::StatusOr<std::shared_ptr<const Connection>> Open(const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  grpc::GenericStub& stub() const { return stub_; }
  // Dials now instead of at the first call, and waits a few seconds at most.
  void Dial() const;

  void Authorize(grpc::ClientContext& context) const;
  // When a call that starts now times out.
  TimePoint Deadline() const;
  absl::Status TimedOut() const;
  // The status, in plain words where the fault lies in reaching the server.
  absl::Status Explain(const grpc::Status& status) const;

  // Blocking unary calls, which end at Deadline() or at `latest`.
  absl::StatusOr<grpc::ByteBuffer> Call(const std::string& path, const grpc::ByteBuffer& request,
                                        TimePoint latest = TimePoint::max()) const;
  absl::Status Call(const std::string& path, const google::protobuf::MessageLite& request,
                    google::protobuf::MessageLite& response,
                    TimePoint latest = TimePoint::max()) const;

 private:
  Connection(ClientOptions options, const std::shared_ptr<grpc::Channel>& channel)
      : options_(std::move(options)), channel_(channel), stub_(channel) {}

  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
  mutable grpc::GenericStub stub_;  // Thread-safe, though its methods are not const.
};

// A completion queue that may simply go out of scope once its operations have completed.
class ScopedQueue : public grpc::CompletionQueue {
 public:
  ~ScopedQueue() override;
};

}  // namespace tenon
