#include "client/cli/bench/dialect.h"

#include "client/cli/open_inference_model.h"
#include "proto/rpc.h"
#include "runtime/base/status.h"

namespace tenon::cli {

std::string Dialect::Path() const {
  if (protocol == Protocol::kTenon)
    return absl::StrCat(kTenonPath, stream ? "InferStream" : "Infer");
  return absl::StrCat(kOpenInferencePath, stream ? "ModelStreamInfer" : "ModelInfer");
}

absl::StatusOr<Messages> Dialect::Encode(const Request& request,
                                         std::chrono::microseconds timeout) const {
  TENON_ASSIGN_OR_RETURN(
      const std::vector<WireTensor> inputs,
      EncodeTensors(request.inputs, npy ? WireEncoding::kNpy : WireEncoding::kRaw));
  // A call has a deadline of its own; a stream's requests must carry theirs.
  if (!stream) timeout = {};
  if (protocol == Protocol::kTenon) {
    v1::InferRequest head = RequestHead(request, timeout);
    if (npy) head.set_output_encoding(v1::ENCODING_NPY);
    return WriteChunks(head, inputs, stream ? kChunkBytes : SIZE_MAX);
  }
  inference::ModelInferRequest head = OpenInferenceHead(request.model, request.version);
  if (npy) (*head.mutable_parameters())["npy"].set_bool_param(true);
  if (timeout.count() > 0) (*head.mutable_parameters())["timeout"].set_int64_param(timeout.count());
  return Messages{WriteWithTensors(head, inputs)};
}

grpc::ByteBuffer Dialect::WithId(const grpc::ByteBuffer& first, size_t id) const {
  const int field = protocol == Protocol::kTenon
                        ? int{v1::InferRequest::kIdFieldNumber}
                        : int{inference::ModelInferRequest::kIdFieldNumber};
  // Protobuf takes fields in any order. This one's tag and length are a byte each.
  const std::string digits = absl::StrCat(id);
  const std::string head = {static_cast<char>(field << 3 | 2), static_cast<char>(digits.size())};
  std::vector<grpc::Slice> slices;
  std::ignore = first.Dump(&slices);
  slices.emplace_back(head + digits);
  return {slices.data(), slices.size()};
}

absl::StatusOr<bool> ReplyReader::Read(const grpc::ByteBuffer& message) {
  if (dialect_.protocol == Protocol::kTenon) return tenon_.Read(message);
  if (dialect_.stream) {
    TENON_ASSIGN_OR_RETURN(payloads_, ReadMessage(message, kStreamResponseFields, response_));
    // A model that answers in several parts marks all but the last.
    const auto& parameters = response_.infer_response().parameters();
    const auto is_final = parameters.find("triton_final_response");
    return is_final == parameters.end() || is_final->second.bool_param() ||
           !response_.error_message().empty();
  }
  if (dialect_.keeps_outputs) {
    TENON_ASSIGN_OR_RETURN(
        payloads_, ReadMessage(message, kInferResponseFields, *response_.mutable_infer_response()));
  }
  return true;
}

const std::string& ReplyReader::id() const {
  return dialect_.protocol == Protocol::kTenon ? tenon_.id() : response_.infer_response().id();
}

absl::StatusOr<Answer> ReplyReader::Take() {
  if (dialect_.protocol == Protocol::kTenon) return tenon_.Take();
  // This protocol's streams give an error's text, but not its status.
  if (!response_.error_message().empty()) return absl::UnknownError(response_.error_message());
  Answer answer;
  if (dialect_.keeps_outputs) {
    TENON_ASSIGN_OR_RETURN(answer.outputs,
                           OpenInferenceOutputs(response_.infer_response(),
                                                std::exchange(payloads_, {}), dialect_.npy));
  }
  return answer;
}

}  // namespace tenon::cli
