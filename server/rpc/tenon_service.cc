// tenon.v1.
#include <utility>

#include "proto/rpc.h"
#include "proto/tenon_messages.h"
#include "runtime/base/isa.h"
#include "server/base/text.h"
#include "server/rpc/inference_handler.h"
#include "server/rpc/services.h"
#include "server/rpc/unary.h"

namespace tenon {
namespace {

class TenonAdapter final : public Adapter {
 public:
  TenonAdapter(Backend& backend, bool is_stream)
      : reader_(backend.options.wire, &backend.budget), is_stream_(is_stream) {}

  absl::StatusOr<bool> Decode(const grpc::ByteBuffer& buffer, InferenceRequest& request) override {
    v1::InferRequest message;
    TENON_RETURN_IF_ERROR(reader_.Read(buffer, message));
    if (message.more() && !is_stream_) {
      return Invalid("Infer takes one message; a request in several needs InferStream");
    }
    if (!std::exchange(is_continued_, message.more())) {
      ReadHead(message, request);
    } else if (!message.id().empty() && message.id() != request.id) {
      return Invalid("the request '", message.id(), "' began before '", request.id, "' had ended");
    }
    if (message.more()) return false;
    auto inputs = reader_.Finish();
    request.problem.Update(inputs.status());
    if (inputs.ok()) request.inputs = *std::move(inputs);
    return true;
  }

  std::vector<grpc::ByteBuffer> Encode(const InferenceRequest& request,
                                       const InferenceAnswer& answer) const override {
    v1::InferResponse head;
    head.set_id(request.id);
    head.set_model(request.model);
    head.set_version(answer.version);
    if (answer.status.ok()) {
      head.mutable_timing()->set_queue_nanoseconds(answer.timing.queue.count());
      head.mutable_timing()->set_compute_nanoseconds(answer.timing.compute.count());
      head.mutable_timing()->set_batch_size(answer.timing.batch_size);
    } else {
      head.mutable_error()->set_code(answer.status.raw_code());
      head.mutable_error()->set_message(Abridge(answer.status.message()));
    }
    return WriteChunks(head, answer.outputs, kChunkBytes);
  }

 private:
  static void ReadHead(const v1::InferRequest& message, InferenceRequest& request) {
    request.id = message.id();
    request.model = message.model();
    request.version = message.version();
    for (const std::string& name : message.outputs()) request.outputs.push_back({.name = name});
    request.priority = message.priority();
    request.finish_within_microseconds = message.timeout_microseconds();
    const absl::StatusOr<WireEncoding> encoding = FromMessage(message.output_encoding());
    request.problem = encoding.status();
    request.output_encoding = encoding.value_or(WireEncoding::kRaw);
  }

  ChunkReader reader_;
  const bool is_stream_;
  bool is_continued_ = false;
};

Route TenonInferenceRoute(bool is_stream) {
  return {
      Route::kInference, [is_stream](Call& call) {
        return MakeInferenceHandler(
            call, std::make_unique<TenonAdapter>(call.backend(), is_stream),
            {.is_stream = is_stream, .failure_ends_call = !is_stream, .client_resends = is_stream});
      }};
}

v1::Model ListingToMessage(const ModelListing& listing) {
  // In the order of ModelState.
  constexpr std::array kStates = {v1::MODEL_STATE_READY, v1::MODEL_STATE_LOADING,
                                  v1::MODEL_STATE_FAILED, v1::MODEL_STATE_UNLOADED};
  v1::Model message;
  message.set_name(listing.name);
  message.set_version(listing.version);
  message.set_state(kStates[static_cast<size_t>(listing.state)]);
  message.set_reason(listing.reason);
  if (const ModelHandle& model = listing.model) {
    message.set_format(std::string(model->network->format()));
    for (const auto& input : model->signature.inputs) *message.add_inputs() = ToMessage(input);
    for (const auto& output : model->signature.outputs) *message.add_outputs() = ToMessage(output);
    message.set_memory_bytes(model->network->memory_bytes());
    message.set_batchable(model->network->has_independent_rows());
  }
  return message;
}

absl::Status ServeListModels(Backend& backend, const v1::ListModelsRequest&,
                             v1::ListModelsResponse& response) {
  backend.repository.Refresh();
  for (const ModelListing& listing : backend.repository.catalog().List()) {
    *response.add_models() = ListingToMessage(listing);
  }
  response.set_server_version(TENON_VERSION);
  response.set_instruction_set(std::string(IsaName(ActiveIsa())));
  return absl::OkStatus();
}

absl::Status ServeDescribeModel(Backend& backend, const v1::DescribeModelRequest& request,
                                v1::Model& response) {
  const Catalog& catalog = backend.repository.catalog();
  TENON_ASSIGN_OR_RETURN(const ModelHandle model, catalog.Find(request.name(), request.version()));
  response = ListingToMessage({model->name, model->version, ModelState::kReady, "", model});
  for (const ModelListing& listing : catalog.List()) {
    if (listing.model == model) response.set_reason(listing.reason);
  }
  for (v1::Binding& output : *response.mutable_outputs()) {
    for (const std::string& label : model->labels[output.id()]) output.add_labels(label);
  }
  return absl::OkStatus();
}

absl::Status ServeLoadModel(Backend& backend, const v1::LoadModelRequest& request,
                            v1::LoadModelResponse&) {
  return backend.repository.Load(request.name());
}

absl::Status ServeUnloadModel(Backend& backend, const v1::UnloadModelRequest& request,
                              v1::UnloadModelResponse&) {
  return backend.repository.Unload(request.name());
}

}  // namespace

void AddTenonService(Backend& backend, Routes& routes) {
  const auto add = [&](const char* method, Route route) {
    routes[absl::StrCat(kTenonPath, method)] = std::move(route);
  };
  add("Infer", TenonInferenceRoute(false));
  add("InferStream", TenonInferenceRoute(true));
  add("ListModels", UnaryRoute(ServeListModels, Route::kQuery, &backend.helpers));
  add("DescribeModel", UnaryRoute(ServeDescribeModel));
  add("LoadModel", UnaryRoute(ServeLoadModel, Route::kQuery, &backend.loader));
  add("UnloadModel", UnaryRoute(ServeUnloadModel, Route::kQuery, &backend.loader));
}

}  // namespace tenon
