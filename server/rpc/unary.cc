#include "server/rpc/unary.h"

#include <memory>

namespace tenon {
namespace {

class UnaryHandler final : public SingleRequestHandler {
 public:
  UnaryHandler(Call& call, ThreadPool* pool, const RawMethod& method)
      : SingleRequestHandler(call), pool_(pool), method_(method) {}

 private:
  void OnRequest(const grpc::ByteBuffer& message) override {
    auto work = [this, message] { reply_ = method_(call_.backend(), message); };
    if (pool_ != nullptr) return call_.Offload(*pool_, std::move(work), [this] { Reply(); });
    work();
    Reply();
  }

  void Reply() {
    if (reply_.ok()) call_.Write(*reply_);
    call_.Finish(reply_.status());
  }

  ThreadPool* const pool_;
  const RawMethod& method_;
  absl::StatusOr<grpc::ByteBuffer> reply_;
};

}  // namespace

Route RawUnaryRoute(Route::Kind kind, ThreadPool* pool, RawMethod method) {
  return {kind, [pool, method = std::move(method)](Call& call) {
            return std::make_unique<UnaryHandler>(call, pool, method);
          }};
}

}  // namespace tenon
