#include "server/rpc/endpoint.h"

#include <grpc/support/log.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <limits>

#include "proto/rpc.h"
#include "runtime/base/status.h"
#include "server/base/log.h"
#include "server/base/text.h"

namespace tenon {
namespace {

// For clients to read the last answers and hang up.
constexpr std::chrono::milliseconds kTimeToHangUp(500);

// Older libraries would write lines of their own among the log's, at any client's bidding.
void CaptureLibraryLogs() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  gpr_set_log_function(
      [](gpr_log_func_args* line) { Log(LogLevel::kDebug, "gRPC: ", line->message); });
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel, const char*, int,
                                     const std::string& text) { Log(LogLevel::kDebug, text); });
#endif
}

int ClampToInt(double value) { return std::min<double>(value, std::numeric_limits<int>::max()); }

void ConfigureTransport(const EndpointOptions& options, Seconds connection_age,
                        grpc::ServerBuilder& builder) {
  // By default a second server could share the port unnoticed.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.SetMaxReceiveMessageSize(ClampToInt(options.message_bytes));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(options.receive_bytes));
  // gRPC inflates a whole message before it looks at any limit.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, options.accepts_compression);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, options.accepts_compression);
  // A client that vanishes gives back what it holds, and one that sends keepalives is welcome.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 300'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  if (connection_age.count() > 0) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               ClampToInt(connection_age.count() * 1000));
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Open(const EndpointOptions& options,
                                                         Routes routes, Backend& backend) {
  CaptureLibraryLogs();
  SkipDeadlockDetection();
  grpc::ServerBuilder builder;
  TENON_ASSIGN_OR_RETURN(const auto credentials, MakeServerCredentials(options.tls));
  std::unique_ptr<Endpoint> endpoint(new Endpoint(std::move(routes)));
  const std::string address = HostAndPort(options.host, options.port);
  int port = 0;
  builder.AddListeningPort(address, credentials, &port);
  builder.RegisterAsyncGenericService(&endpoint->service_);
  ConfigureTransport(options, backend.options.connection_age, builder);
  for (int i = 0; i < options.pollers; ++i) {
    endpoint->pollers_.push_back(std::make_unique<Poller>(
        builder.AddCompletionQueue(), endpoint->service_, endpoint->routes_, backend));
  }
  endpoint->server_ = builder.BuildAndStart();
  if (endpoint->server_ == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address,
                     ": the port is in use, or the address is not this machine's"));
  }
  endpoint->address_ = HostAndPort(options.host, port);
  for (const auto& poller : endpoint->pollers_) poller->Start();
  return endpoint;
}

void Endpoint::AnnouncePhase() {
  for (const auto& poller : pollers_) poller->AnnouncePhase();
}

bool Endpoint::has_inference_calls() const {
  return std::ranges::any_of(pollers_, &Poller::has_inference_calls);
}

void Endpoint::Close() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kTimeToHangUp);
  for (const auto& poller : pollers_) poller->Join();
}

}  // namespace tenon
