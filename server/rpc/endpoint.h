// A listening port with its gRPC server and pollers.
#pragma once

#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "server/rpc/poller.h"
#include "server/rpc/tls.h"

namespace tenon {

struct EndpointOptions {
  std::string host;
  int port = 0;
  TlsFiles tls;
  int pollers = 1;
  size_t message_bytes = 0;
  // For all the messages that are being received. Past it, gRPC refuses calls until they fit.
  size_t receive_bytes = 0;
  bool accepts_compression = false;
};

class Endpoint {
 public:
  static absl::StatusOr<std::unique_ptr<Endpoint>> Open(const EndpointOptions& options,
                                                        Routes routes, Backend& backend);
  // The threads that Resume calls must have been joined.
  ~Endpoint() { Close(); }

  // With the port that was chosen.
  const std::string& address() const { return address_; }
  void AnnouncePhase();
  bool has_inference_calls() const;

  // Stops listening, cancels the calls that do not end at once, and waits until all are gone.
  void Close();

 private:
  explicit Endpoint(Routes routes) : routes_(std::move(routes)) {}

  const Routes routes_;
  std::string address_;
  grpc::AsyncGenericService service_;
  std::vector<std::unique_ptr<Poller>> pollers_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace tenon
