#include "server/rpc/open_inference_adapter.h"

#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "proto/open_inference_messages.h"
#include "runtime/base/status.h"
#include "server/base/text.h"
#include "server/rpc/inference_handler.h"

namespace tenon {
namespace {

using inference::InferParameter;
using InferParameters = google::protobuf::Map<std::string, InferParameter>;

// protobuf's own limit, less room for names and shapes.
constexpr size_t kLargestAnswer = std::numeric_limits<int32_t>::max() - (16 << 20);

absl::StatusOr<uint64_t> CountParameter(const std::string& key, const InferParameter& value) {
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0) return value.int64_param();
  return Invalid("the parameter '", key, "' must be an integer that is not negative");
}

// Clients may send these with their zero values for a request that is part of no sequence.
bool AsksForSequence(const std::string& key, const InferParameter& value) {
  return (key == "sequence_id" || key == "sequence_start" || key == "sequence_end") &&
         (value.bool_param() || value.int64_param() != 0 || value.uint64_param() != 0 ||
          !value.string_param().empty());
}

absl::Status ReadRequestParameters(const InferParameters& parameters, InferenceRequest& request) {
  for (const auto& [key, value] : parameters) {
    if (key == "npy") {
      if (!value.has_bool_param()) return Invalid("the parameter 'npy' must be a bool");
      if (value.bool_param()) request.output_encoding = WireEncoding::kNpy;
    } else if (key == "priority") {
      TENON_ASSIGN_OR_RETURN(request.priority, CountParameter(key, value));
    } else if (key == "timeout") {
      TENON_ASSIGN_OR_RETURN(request.start_within_microseconds, CountParameter(key, value));
    } else if (AsksForSequence(key, value)) {
      return Unsupported("Tenon does not support sequences (the parameter '", key, "')");
    } else if (absl::StartsWith(key, "triton_") && key != "triton_enable_empty_final_response") {
      return Unsupported("Tenon does not support the parameter '", key, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNoSharedMemory(const InferParameters& parameters) {
  for (const auto& [key, value] : parameters) {
    if (absl::StartsWith(key, "shared_memory_")) return NoSharedMemory();
  }
  return absl::OkStatus();
}

absl::Status ReadWantedOutputs(const inference::ModelInferRequest& message,
                               InferenceRequest& request) {
  for (const auto& output : message.outputs()) {
    TENON_RETURN_IF_ERROR(CheckNoSharedMemory(output.parameters()));
    WantedOutput& wanted = request.outputs.emplace_back(WantedOutput{.name = output.name()});
    for (const auto& [key, value] : output.parameters()) {
      if (key != "classification") continue;
      TENON_ASSIGN_OR_RETURN(const uint64_t count, CountParameter(key, value));
      if (count == 0) return Invalid("the parameter 'classification' must be above 0");
      wanted.top_classes = std::min<uint64_t>(count, std::numeric_limits<int64_t>::max());
    }
  }
  return absl::OkStatus();
}

class OpenInferenceAdapter final : public Adapter {
 public:
  OpenInferenceAdapter(Backend& backend, bool is_stream)
      : backend_(backend), is_stream_(is_stream) {}

  absl::StatusOr<bool> Decode(const grpc::ByteBuffer& buffer, InferenceRequest& request) override {
    inference::ModelInferRequest message;
    TENON_ASSIGN_OR_RETURN(const Payloads payloads, ReadMessage(buffer, kInferRequestFields,
                                                                message, backend_.options.wire));
    request.id = message.id();
    request.model = message.model_name();
    request.problem = Read(message, payloads, request);
    return true;
  }

  absl::Status CheckSendable(const InferenceAnswer& answer) const override {
    size_t bytes = 0;
    for (const WireTensor& output : answer.outputs) bytes += output.size();
    if (bytes <= kLargestAnswer) return absl::OkStatus();
    return Exhausted("the outputs take ", bytes, " bytes, too many for one message; use tenon.v1");
  }

  std::vector<grpc::ByteBuffer> Encode(const InferenceRequest& request,
                                       const InferenceAnswer& answer) const override {
    inference::ModelInferResponse head;
    head.set_id(request.id);
    head.set_model_name(request.model);
    if (is_stream_) (*head.mutable_parameters())["triton_final_response"].set_bool_param(true);
    if (answer.status.ok()) {
      head.set_model_version(absl::StrCat(answer.version));
      return {WriteWithTensors(head, answer.outputs, is_stream_)};
    }
    inference::ModelStreamInferResponse failure;
    failure.set_error_message(Abridge(answer.status.message()));
    *failure.mutable_infer_response() = std::move(head);
    return {SerializeMessage(failure)};
  }

 private:
  absl::Status Read(const inference::ModelInferRequest& message, const Payloads& payloads,
                    InferenceRequest& request) const {
    TENON_ASSIGN_OR_RETURN(request.version, ParseVersion(message.model_version()));
    TENON_RETURN_IF_ERROR(ReadRequestParameters(message.parameters(), request));
    TENON_RETURN_IF_ERROR(ReadWantedOutputs(message, request));
    for (const inference::InferTensor& input : message.inputs()) {
      TENON_RETURN_IF_ERROR(CheckNoSharedMemory(input.parameters()));
    }
    TENON_ASSIGN_OR_RETURN(
        request.inputs,
        ReadTensors(message.inputs(), payloads, request.output_encoding == WireEncoding::kNpy,
                    backend_.options.wire, &backend_.budget));
    return absl::OkStatus();
  }

  Backend& backend_;
  const bool is_stream_;
};

}  // namespace

Route OpenInferenceRoute(bool is_stream) {
  return {Route::kInference, [is_stream](Call& call) {
            const CallShape shape = {
                .is_stream = is_stream,
                .is_ordered = is_stream,
                .failure_ends_call = !is_stream || call.Metadata("triton_grpc_error") == "true"};
            return MakeInferenceHandler(
                call, std::make_unique<OpenInferenceAdapter>(call.backend(), is_stream), shape);
          }};
}

absl::StatusOr<int64_t> ParseVersion(const std::string& text) {
  int64_t version = 0;
  if (text.empty() || (absl::SimpleAtoi(text, &version) && version > 0)) return version;
  return Invalid("a version is a positive whole number, but got '", text, "'");
}

absl::Status NoSharedMemory() { return Unsupported("Tenon does not support shared memory"); }

}  // namespace tenon
