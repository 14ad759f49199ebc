#include "client/cpp/client.h"

#include <algorithm>
#include <array>

#include "client/cpp/connection.h"
#include "proto/health.pb.h"
#include "proto/rpc.h"
#include "proto/tenon_messages.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

// In the order of ModelState, which is that of v1::ModelState.
constexpr std::array<absl::string_view, 5> kModelStateNames = {"unknown", "ready", "loading",
                                                               "failed", "unloaded"};
static_assert(v1::MODEL_STATE_UNLOADED == static_cast<int>(ModelState::kUnloaded));

absl::StatusOr<ModelDescription> DescriptionOf(const v1::Model& message) {
  ModelDescription model = {.name = message.name(),
                            .version = message.version(),
                            .reason = message.reason(),
                            .format = message.format(),
                            .memory_bytes = message.memory_bytes(),
                            .batchable = message.batchable()};
  if (static_cast<size_t>(message.state()) < kModelStateNames.size()) {
    model.state = static_cast<ModelState>(message.state());
  }
  for (const v1::Binding& input : message.inputs()) {
    TENON_ASSIGN_OR_RETURN(model.inputs.emplace_back(), FromMessage(input));
  }
  for (const v1::Binding& output : message.outputs()) {
    TENON_ASSIGN_OR_RETURN(model.outputs.emplace_back(), FromMessage(output));
    model.labels.emplace_back(output.labels().begin(), output.labels().end());
  }
  return model;
}

template <typename Message, typename Response>
absl::Status CallWithName(const Connection& connection, const char* method,
                          const std::string& name) {
  Message request;
  request.set_name(name);
  Response response;
  return connection.Call(absl::StrCat(kTenonPath, method), request, response);
}

}  // namespace

absl::string_view ModelStateName(ModelState state) {
  return kModelStateNames[static_cast<size_t>(state)];
}

const OwnedTensor* Answer::Find(absl::string_view name) const {
  const auto found = std::ranges::find_if(outputs, [&](auto& each) { return each.name == name; });
  return found == outputs.end() ? nullptr : &found->tensor;
}

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  TENON_ASSIGN_OR_RETURN(auto connection, Connection::Open(options));
  return Client(std::move(connection));
}

absl::Status Client::CheckHealth() const {
  grpc::health::v1::HealthCheckResponse response;
  TENON_RETURN_IF_ERROR(connection_->Call(absl::StrCat(kHealthPath, "Check"),
                                          grpc::health::v1::HealthCheckRequest(), response));
  if (response.status() == grpc::health::v1::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError("the server is not ready: it is loading its models or stopping");
}

absl::StatusOr<std::vector<ModelDescription>> Client::ListModels() const {
  v1::ListModelsResponse response;
  TENON_RETURN_IF_ERROR(
      connection_->Call(absl::StrCat(kTenonPath, "ListModels"), v1::ListModelsRequest(), response));
  std::vector<ModelDescription> models;
  for (const v1::Model& model : response.models()) {
    TENON_ASSIGN_OR_RETURN(models.emplace_back(), DescriptionOf(model));
  }
  return models;
}

absl::StatusOr<ModelDescription> Client::Describe(const std::string& model, int64_t version) const {
  v1::DescribeModelRequest request;
  request.set_name(model);
  request.set_version(version);
  v1::Model response;
  TENON_RETURN_IF_ERROR(
      connection_->Call(absl::StrCat(kTenonPath, "DescribeModel"), request, response));
  return DescriptionOf(response);
}

absl::StatusOr<Answer> Client::Infer(const Request& request) const {
  InferStream stream(connection_, /*for_one_request=*/true);
  stream.Send(request);
  return stream.Receive();
}

absl::Status Client::Load(const std::string& model) const {
  return CallWithName<v1::LoadModelRequest, v1::LoadModelResponse>(*connection_, "LoadModel",
                                                                   model);
}

absl::Status Client::Unload(const std::string& model) const {
  return CallWithName<v1::UnloadModelRequest, v1::UnloadModelResponse>(*connection_, "UnloadModel",
                                                                       model);
}

}  // namespace tenon
