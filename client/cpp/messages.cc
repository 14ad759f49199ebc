#include "client/cpp/messages.h"

#include "runtime/base/status.h"

namespace tenon {

absl::StatusOr<std::vector<WireTensor>> EncodeTensors(const NamedTensors& tensors,
                                                      WireEncoding encoding) {
  std::vector<WireTensor> encoded;
  for (const auto& [name, tensor] : tensors) {
    TENON_ASSIGN_OR_RETURN(encoded.emplace_back(), EncodeTensor(name, tensor, encoding));
  }
  return encoded;
}

absl::StatusOr<NamedTensors> DecodeTensors(const std::vector<WireTensor>& tensors) {
  NamedTensors decoded;
  for (const WireTensor& wire : tensors) {
    const TensorInfo bytes = {{static_cast<int64_t>(wire.size())}, DataType::kUint8};
    TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, wire.encoding == WireEncoding::kStrings
                                                   ? OwnedTensor::Create(bytes, wire.data)
                                                   : DecodeTensor(wire));
    decoded.push_back({wire.name, std::move(tensor)});
  }
  return decoded;
}

v1::InferRequest RequestHead(const Request& request, std::chrono::microseconds timeout) {
  v1::InferRequest head;
  head.set_model(request.model);
  head.set_version(request.version);
  head.set_priority(request.priority);
  head.set_timeout_microseconds(timeout.count());
  for (const std::string& name : request.outputs) head.add_outputs(name);
  return head;
}

absl::StatusOr<bool> AnswerReader::Read(const grpc::ByteBuffer& message) {
  constexpr PayloadFields kOutputBytes = {.tensors = v1::InferResponse::kOutputsFieldNumber,
                                          .nested = v1::Tensor::kDataFieldNumber};
  v1::InferResponse& parsed = continues_ ? later_ : head_;
  TENON_RETURN_IF_ERROR(keep_outputs_ ? chunks_.Read(message, parsed)
                                      : ReadMessage(message, kOutputBytes, parsed).status());
  continues_ = parsed.more();
  return !continues_;
}

absl::StatusOr<Answer> AnswerReader::Take() {
  TENON_ASSIGN_OR_RETURN(const std::vector<WireTensor> tensors, chunks_.Finish());
  if (const v1::Error& error = head_.error(); head_.has_error()) {
    const auto code = error.code() == 0 ? absl::StatusCode::kUnknown
                                        : static_cast<absl::StatusCode>(error.code());
    return absl::Status(code, error.message());
  }
  Answer answer = {.version = head_.version(),
                   .queue_time = std::chrono::nanoseconds(head_.timing().queue_nanoseconds()),
                   .compute_time = std::chrono::nanoseconds(head_.timing().compute_nanoseconds())};
  TENON_ASSIGN_OR_RETURN(answer.outputs, DecodeTensors(tensors));
  return answer;
}

}  // namespace tenon
