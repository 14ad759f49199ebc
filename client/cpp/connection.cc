#include "client/cpp/connection.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "proto/rpc.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

constexpr std::chrono::milliseconds kConnectTime(5000);

bool UsesTls(const ClientOptions& options) {
  return options.tls || !options.ca_file.empty() || !options.cert_file.empty() ||
         !options.key_file.empty() || !options.server_name.empty();
}

bool IsOnThisMachine(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr number = {};
  return host == "localhost" || host == "[::1]" || host == "unix" ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 && ntohl(number.s_addr) >> 24 == 127);
}

absl::Status ReadPem(const std::string& path, std::string& text) {
  if (path.empty()) return absl::OkStatus();
  TENON_ASSIGN_OR_RETURN(const Buffer file, Within(ReadFile(path), path));
  text.assign(file.as<const char>(), file.size());
  return absl::StrContains(text, "-----BEGIN") ? absl::OkStatus()
                                               : Invalid(path, " is not a PEM file");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> MakeCredentials(
    const ClientOptions& options) {
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return Invalid("a token may hold only printable ASCII");
  }
  if (!UsesTls(options)) {
    if (!options.token.empty() && !options.allow_plaintext_token &&
        !IsOnThisMachine(options.address)) {
      return Invalid("the token would cross the network to ", options.address,
                     " unencrypted; use TLS, or allow a plaintext token");
    }
    return grpc::InsecureChannelCredentials();
  }
  if (options.cert_file.empty() != options.key_file.empty()) {
    return Invalid("mutual TLS needs both a certificate and its key");
  }
  grpc::SslCredentialsOptions pems;
  TENON_RETURN_IF_ERROR(ReadPem(options.ca_file, pems.pem_root_certs));
  TENON_RETURN_IF_ERROR(ReadPem(options.cert_file, pems.pem_cert_chain));
  TENON_RETURN_IF_ERROR(ReadPem(options.key_file, pems.pem_private_key));
  return grpc::SslCredentials(pems);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Connection>> Connection::Open(const ClientOptions& options) {
  const std::string& address = options.address;
  if (!absl::StrContains(address, ':') || absl::StartsWith(address, "http://") ||
      absl::StartsWith(address, "https://")) {
    return Invalid("'", address, "' is not a server's address, such as 127.0.0.1:8001");
  }
  TENON_ASSIGN_OR_RETURN(const auto credentials, MakeCredentials(options));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetLoadBalancingPolicyName("round_robin");
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC uses the least back-off as its time limit for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, static_cast<int>(kConnectTime.count()));
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  if (IsOnThisMachine(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!options.server_name.empty()) arguments.SetSslTargetNameOverride(options.server_name);
  return std::shared_ptr<const Connection>(
      new Connection(options, grpc::CreateCustomChannel(address, credentials, arguments)));
}

void Connection::Dial() const {
  channel_->WaitForConnected(std::chrono::system_clock::now() + kConnectTime);
}

void Connection::Authorize(grpc::ClientContext& context) const {
  if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
}

Connection::TimePoint Connection::Deadline() const {
  return options_.timeout.count() > 0 ? TimePoint::clock::now() + options_.timeout
                                      : TimePoint::max();
}

absl::Status Connection::TimedOut() const {
  return absl::DeadlineExceededError(
      absl::StrCat("no answer came from ", options_.address, " within the timeout"));
}

absl::Status Connection::Explain(const grpc::Status& status) const {
  if (status.error_code() == grpc::DEADLINE_EXCEEDED && options_.timeout.count() > 0)
    return TimedOut();
  if (status.error_code() != grpc::UNAVAILABLE ||
      channel_->GetState(false) != GRPC_CHANNEL_TRANSIENT_FAILURE) {
    return FromGrpc(status);
  }
  const std::string detail = status.error_message();
  if (absl::StrContains(detail, "Connection refused")) {
    return absl::UnavailableError(
        absl::StrCat("no server answers at ", options_.address, "; is tenon-server running?"));
  }
  return absl::UnavailableError(absl::StrCat("no server answers at ", options_.address,
                                             UsesTls(options_) ? " with TLS" : " without TLS", "\n",
                                             detail));
}

absl::StatusOr<grpc::ByteBuffer> Connection::Call(const std::string& path,
                                                  const grpc::ByteBuffer& request,
                                                  TimePoint latest) const {
  ScopedQueue queue;
  grpc::ClientContext context;
  Authorize(context);
  context.set_deadline(std::min(Deadline(), latest));
  grpc::ByteBuffer response;
  grpc::Status status;
  const auto call = stub_.PrepareUnaryCall(&context, path, request, &queue);
  call->StartCall();
  call->Finish(&response, &status, &context);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  if (!status.ok()) return Explain(status);
  return response;
}

absl::Status Connection::Call(const std::string& path, const google::protobuf::MessageLite& request,
                              google::protobuf::MessageLite& response, TimePoint latest) const {
  TENON_ASSIGN_OR_RETURN(const grpc::ByteBuffer bytes,
                         Call(path, SerializeMessage(request), latest));
  return ParseMessage(bytes, response);
}

ScopedQueue::~ScopedQueue() {
  Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (Next(&tag, &ok)) {
  }
}

}  // namespace tenon
