// gRPC's own health service would start threads that take part in all network work.
#include <optional>

#include "absl/strings/str_cat.h"
#include "proto/health.pb.h"
#include "proto/rpc.h"
#include "server/rpc/services.h"
#include "server/rpc/unary.h"

namespace tenon {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

HealthCheckResponse::ServingStatus HealthOf(const Backend& backend, const std::string& service) {
  if (service == "liveness") return HealthCheckResponse::SERVING;
  const std::string path = absl::StrCat("/", service, "/");
  if (!service.empty() && service != "readiness" && path != kTenonPath &&
      path != kOpenInferencePath) {
    return HealthCheckResponse::SERVICE_UNKNOWN;
  }
  return backend.phase == Phase::kReady ? HealthCheckResponse::SERVING
                                        : HealthCheckResponse::NOT_SERVING;
}

absl::Status CheckHealth(Backend& backend, const HealthCheckRequest& request,
                         HealthCheckResponse& response) {
  response.set_status(HealthOf(backend, request.service()));
  if (response.status() != HealthCheckResponse::SERVICE_UNKNOWN) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("unknown service '", request.service(), "'"));
}

class HealthWatcher final : public SingleRequestHandler {
 public:
  using SingleRequestHandler::SingleRequestHandler;

 private:
  void OnRequest(const grpc::ByteBuffer& message) override {
    const absl::Status parsed = ParseMessage(message, request_.emplace(), kSmallMessage);
    parsed.ok() ? OnPhaseChange() : call_.Finish(parsed);
  }

  void OnPhaseChange() override {
    if (!request_) return;
    const bool stopping = call_.backend().phase == Phase::kStopping;
    const auto status = HealthOf(call_.backend(), request_->service());
    if (status != last_.status()) {
      last_.set_status(status);
      call_.Write(SerializeMessage(last_));
    }
    if (stopping) call_.Finish(Stopping());
  }

  std::optional<HealthCheckRequest> request_;
  HealthCheckResponse last_;
};

}  // namespace

void AddHealthService(Routes& routes) {
  routes[absl::StrCat(kHealthPath, "Check")] = UnaryRoute(CheckHealth, Route::kProbe);
  routes[absl::StrCat(kHealthPath, "Watch")] = {
      Route::kProbe, [](Call& call) { return std::make_unique<HealthWatcher>(call); }};
}

}  // namespace tenon
