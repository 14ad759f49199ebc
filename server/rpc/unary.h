// Routes for calls that take one small message and give one back.
#pragma once

#include <functional>
#include <utility>

#include "proto/wire.h"
#include "runtime/base/status.h"
#include "server/rpc/call.h"

namespace tenon {

inline constexpr WireLimits kSmallMessage = {.header_bytes = 64 << 10};

// Reads the one message of a call whose client does not stream.
class SingleRequestHandler : public Handler {
 public:
  explicit SingleRequestHandler(Call& call) : call_(call) {}

  bool WantsMessage() const final { return !has_request_; }
  void OnMessage(grpc::ByteBuffer message) final {
    has_request_ = true;
    OnRequest(message);
  }
  void OnEndOfMessages() final { call_.Finish(Invalid("the call holds no request")); }

 protected:
  virtual void OnRequest(const grpc::ByteBuffer& message) = 0;

  Call& call_;

 private:
  bool has_request_ = false;
};

using RawMethod =
    std::function<absl::StatusOr<grpc::ByteBuffer>(Backend&, const grpc::ByteBuffer&)>;

// `method` runs on `pool`; or, if that is null, on the poller, where it must not wait for anything.
Route RawUnaryRoute(Route::Kind kind, ThreadPool* pool, RawMethod method);

template <typename Request, typename Response>
Route UnaryRoute(absl::Status (*method)(Backend&, const Request&, Response&),
                 Route::Kind kind = Route::kQuery, ThreadPool* pool = nullptr) {
  const auto raw = [method](Backend& backend,
                            const grpc::ByteBuffer& message) -> absl::StatusOr<grpc::ByteBuffer> {
    Request request;
    Response response;
    TENON_RETURN_IF_ERROR(ParseMessage(message, request, kSmallMessage));
    TENON_RETURN_IF_ERROR(method(backend, request, response));
    return SerializeMessage(response);
  };
  return RawUnaryRoute(kind, pool, raw);
}

}  // namespace tenon
