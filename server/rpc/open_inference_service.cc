// The Open Inference Protocol and Triton's extensions, but for inference itself.
#include <array>
#include <numeric>
#include <utility>

#include "proto/open_inference_messages.h"
#include "proto/rpc.h"
#include "server/rpc/open_inference_adapter.h"
#include "server/rpc/services.h"
#include "server/rpc/unary.h"

namespace tenon {
namespace {

// What ModelConfig reports for a model that takes a batch of any size.
constexpr int kUnlimitedBatchSize = 1 << 16;

template <typename Request>
absl::StatusOr<ModelHandle> RequestedModel(const Backend& backend, const Request& request) {
  TENON_ASSIGN_OR_RETURN(const int64_t version, ParseVersion(request.version()));
  return backend.repository.catalog().Find(request.name(), version);
}

std::string PlatformOf(const Model& model) {
  if (!model.config.platform().empty()) return model.config.platform();
  return model.network->format() == "onnx" ? "onnx_onnxv1" : "tensorflow_lite";
}

absl::Status ServeServerLive(Backend&, const inference::ServerLiveRequest&,
                             inference::ServerLiveResponse& response) {
  response.set_live(true);
  return absl::OkStatus();
}

absl::Status ServeServerReady(Backend& backend, const inference::ServerReadyRequest&,
                              inference::ServerReadyResponse& response) {
  response.set_ready(backend.phase == Phase::kReady);
  return absl::OkStatus();
}

absl::Status ServeModelReady(Backend& backend, const inference::ModelReadyRequest& request,
                             inference::ModelReadyResponse& response) {
  const absl::Status status = RequestedModel(backend, request).status();
  response.set_ready(status.ok() && backend.phase != Phase::kStopping);
  return absl::IsInvalidArgument(status) ? status : absl::OkStatus();
}

absl::Status ServeServerMetadata(Backend&, const inference::ServerMetadataRequest&,
                                 inference::ServerMetadataResponse& response) {
  response.set_name("tenon");
  response.set_version(TENON_VERSION);
  for (const char* extension : {"classification", "model_configuration", "model_repository", "npy",
                                "schedule_policy", "statistics"}) {
    response.add_extensions(extension);
  }
  return absl::OkStatus();
}

absl::Status ServeModelMetadata(Backend& backend, const inference::ModelMetadataRequest& request,
                                inference::ModelMetadataResponse& response) {
  TENON_ASSIGN_OR_RETURN(const ModelHandle model, RequestedModel(backend, request));
  response.set_name(model->name);
  response.set_platform(PlatformOf(*model));
  for (const ModelListing& listing : backend.repository.catalog().List()) {
    const bool wanted = request.version().empty() || listing.version == model->version;
    if (listing.model && listing.name == model->name && wanted) {
      response.add_versions(absl::StrCat(listing.version));
    }
  }
  const auto describe = [](const BindingInfo& binding, auto& tensor) {
    tensor.set_name(binding.name);
    tensor.set_datatype(std::string(OpenInferenceTypeName(binding.info.type)));
    tensor.mutable_shape()->Add(binding.info.shape.begin(), binding.info.shape.end());
  };
  for (const auto& input : model->signature.inputs) describe(input, *response.add_inputs());
  for (const auto& output : model->signature.outputs) describe(output, *response.add_outputs());
  return absl::OkStatus();
}

// An entry for every binding, keeping what the config's own entry says.
template <typename Entries>
Entries CompleteEntries(const std::vector<BindingInfo>& bindings, bool has_batch_axis,
                        const Entries& stated) {
  Entries entries;
  for (const BindingInfo& binding : bindings) {
    auto& entry = *entries.Add();
    for (const auto& each : stated) {
      if (each.name() == binding.name) entry = each;
    }
    entry.set_name(binding.name);
    entry.set_data_type(ToConfigType(binding.info.type));
    const TensorShape& shape = binding.info.shape;
    entry.clear_dims();
    entry.mutable_dims()->Add(shape.begin() + (has_batch_axis && !shape.empty()), shape.end());
  }
  return entries;
}

absl::Status ServeModelConfig(Backend& backend, const inference::ModelConfigRequest& request,
                              inference::ModelConfigResponse& response) {
  TENON_ASSIGN_OR_RETURN(const ModelHandle model, RequestedModel(backend, request));
  const Signature& signature = model->signature;
  inference::ModelConfig& config = *response.mutable_config() = model->config;
  config.set_name(model->name);
  config.set_platform(PlatformOf(*model));
  config.set_backend("tenon");
  if (!config.has_version_policy()) {
    config.mutable_version_policy()->mutable_latest()->set_num_versions(1);
  }
  if (signature.has_batch_axis && signature.max_batch_size == 0) {
    config.set_max_batch_size(kUnlimitedBatchSize);
  }
  if (model->network->has_independent_rows()) config.mutable_dynamic_batching();
  *config.mutable_input() =
      CompleteEntries(signature.inputs, signature.has_batch_axis, model->config.input());
  *config.mutable_output() =
      CompleteEntries(signature.outputs, signature.has_batch_axis, model->config.output());
  return absl::OkStatus();
}

void FillStatistics(const Model& model, inference::ModelStatistics& message) {
  const ModelStats::Totals totals = model.stats->Read();
  const auto sum = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };
  const auto set = [](inference::StatisticDuration* duration, uint64_t count,
                      uint64_t nanoseconds) {
    duration->set_count(count);
    duration->set_ns(nanoseconds);
  };
  message.set_name(model.name);
  message.set_version(absl::StrCat(model.version));
  if (totals.last_success != 0) {
    const auto age = Clock::now().time_since_epoch() - Clock::duration(totals.last_success);
    message.set_last_inference((std::chrono::system_clock::now() - age).time_since_epoch() /
                               std::chrono::milliseconds(1));
  }
  message.set_inference_count(totals.rows);
  message.set_execution_count(sum(totals.batch_size.buckets));
  const uint64_t successes = totals.requests.front();
  inference::InferStatistics& times = *message.mutable_inference_stats();
  set(times.mutable_success(), successes, totals.total.sum);
  set(times.mutable_fail(), sum(totals.requests) - successes, totals.failed_nanoseconds);
  set(times.mutable_queue(), successes, totals.queue.sum);
  set(times.mutable_compute_input(), successes, 0);
  set(times.mutable_compute_infer(), successes, totals.compute.sum);
  set(times.mutable_compute_output(), successes, 0);
  set(times.mutable_cache_hit(), 0, 0);
  set(times.mutable_cache_miss(), 0, 0);
  auto& memory = *message.add_memory_usage();
  memory.set_type("CPU");
  memory.set_byte_size(model.network->memory_bytes());
}

absl::Status ServeModelStatistics(Backend& backend,
                                  const inference::ModelStatisticsRequest& request,
                                  inference::ModelStatisticsResponse& response) {
  TENON_ASSIGN_OR_RETURN(const int64_t version, ParseVersion(request.version()));
  if (!request.name().empty()) TENON_RETURN_IF_ERROR(RequestedModel(backend, request).status());
  for (const ModelListing& listing : backend.repository.catalog().List()) {
    if (listing.model && (request.name().empty() || request.name() == listing.name) &&
        (version == 0 || version == listing.version)) {
      FillStatistics(*listing.model, *response.add_model_stats());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNoRepositoryName(const std::string& name) {
  return name.empty() ? absl::OkStatus() : Unsupported("Tenon does not support repository_name");
}

absl::Status ServeRepositoryIndex(Backend& backend,
                                  const inference::RepositoryIndexRequest& request,
                                  inference::RepositoryIndexResponse& response) {
  // In the order of ModelState.
  constexpr std::array kStates = {"READY", "LOADING", "UNAVAILABLE", "UNAVAILABLE"};
  TENON_RETURN_IF_ERROR(CheckNoRepositoryName(request.repository_name()));
  backend.repository.Refresh();
  for (const ModelListing& listing : backend.repository.catalog().List()) {
    if (request.ready() && !listing.model) continue;
    auto& index = *response.add_models();
    index.set_name(listing.name);
    index.set_version(absl::StrCat(listing.version));
    index.set_state(kStates[static_cast<size_t>(listing.state)]);
    index.set_reason(listing.state == ModelState::kUnloaded ? "unloaded" : listing.reason);
  }
  return absl::OkStatus();
}

absl::Status ServeRepositoryLoad(Backend& backend,
                                 const inference::RepositoryModelLoadRequest& request,
                                 inference::RepositoryModelLoadResponse&) {
  TENON_RETURN_IF_ERROR(CheckNoRepositoryName(request.repository_name()));
  if (!request.parameters().empty()) {
    return Unsupported(
        "Tenon loads only from its repository, and takes no config or file in a call");
  }
  return backend.repository.Load(request.model_name());
}

// Its one parameter, unload_dependents, concerns ensembles alone.
absl::Status ServeRepositoryUnload(Backend& backend,
                                   const inference::RepositoryModelUnloadRequest& request,
                                   inference::RepositoryModelUnloadResponse&) {
  TENON_RETURN_IF_ERROR(CheckNoRepositoryName(request.repository_name()));
  return backend.repository.Unload(request.model_name());
}

Route RefusingRoute(const absl::Status& status) {
  return RawUnaryRoute(Route::kQuery, nullptr,
                       [status](Backend&, const grpc::ByteBuffer&) { return status; });
}

}  // namespace

void AddOpenInferenceService(Backend& backend, Routes& routes) {
  const auto add = [&](absl::string_view method, Route route) {
    routes[absl::StrCat(kOpenInferencePath, method)] = std::move(route);
  };
  add("ServerLive", UnaryRoute(ServeServerLive, Route::kProbe));
  add("ServerReady", UnaryRoute(ServeServerReady, Route::kProbe));
  add("ModelReady", UnaryRoute(ServeModelReady));
  add("ServerMetadata", UnaryRoute(ServeServerMetadata));
  add("ModelMetadata", UnaryRoute(ServeModelMetadata));
  add("ModelInfer", OpenInferenceRoute(false));
  add("ModelStreamInfer", OpenInferenceRoute(true));
  add("ModelConfig", UnaryRoute(ServeModelConfig));
  add("ModelStatistics", UnaryRoute(ServeModelStatistics));
  add("RepositoryIndex", UnaryRoute(ServeRepositoryIndex, Route::kQuery, &backend.helpers));
  add("RepositoryModelLoad", UnaryRoute(ServeRepositoryLoad, Route::kQuery, &backend.loader));
  add("RepositoryModelUnload", UnaryRoute(ServeRepositoryUnload, Route::kQuery, &backend.loader));
  for (const char* kind : {"System", "Cuda"}) {
    for (const char* action : {"Status", "Register", "Unregister"}) {
      add(absl::StrCat(kind, "SharedMemory", action), RefusingRoute(NoSharedMemory()));
    }
  }
  add("TraceSetting", RefusingRoute(Unsupported("Tenon does not support tracing")));
  add("LogSettings", RefusingRoute(Unsupported("Tenon's log settings are flags of the server")));
}

}  // namespace tenon
