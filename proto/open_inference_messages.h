// Tensors to and from the messages of the Open Inference Protocol.
//
// To send:     WriteWithTensors(request, tensors).
// To receive:  ReadMessage(buffer, kInferResponseFields, response), then ReadTensors.
#pragma once

#include <span>
#include <vector>

#include "proto/open_inference.pb.h"
#include "proto/wire.h"
#include "proto/wire_tensor.h"

namespace tenon {

inline constexpr PayloadFields kInferRequestFields = {
    .tensors = inference::ModelInferRequest::kInputsFieldNumber,
    .nested = inference::InferTensor::kContentsFieldNumber,
    .raw = inference::ModelInferRequest::kRawInputContentsFieldNumber};
inline constexpr PayloadFields kInferResponseFields = {
    .tensors = inference::ModelInferResponse::kOutputsFieldNumber,
    .nested = inference::InferTensor::kContentsFieldNumber,
    .raw = inference::ModelInferResponse::kRawOutputContentsFieldNumber};
inline constexpr PayloadFields kStreamResponseFields = {
    .tensors = kInferResponseFields.tensors,
    .nested = kInferResponseFields.nested,
    .raw = kInferResponseFields.raw,
    .wrapper = inference::ModelStreamInferResponse::kInferResponseFieldNumber};

// "FP32", "UINT8".
absl::string_view OpenInferenceTypeName(DataType type);
absl::StatusOr<DataType> ParseOpenInferenceType(absl::string_view name);

// Each describes `tensors` in `head`, replacing those there, and writes their bytes raw behind it.
// A request with .npy tensors also needs the parameter "npy".
grpc::ByteBuffer WriteWithTensors(inference::ModelInferRequest& head,
                                  std::span<const WireTensor> tensors);
// With `for_stream`, the result is a ModelStreamInferResponse.
grpc::ByteBuffer WriteWithTensors(inference::ModelInferResponse& head,
                                  std::span<const WireTensor> tensors, bool for_stream);

// The inputs or outputs of a message that ReadMessage has read, from raw bytes or typed contents.
// With `npy`, a BYTES tensor is one .npy file.
absl::StatusOr<std::vector<WireTensor>> ReadTensors(
    const google::protobuf::RepeatedPtrField<inference::InferTensor>& tensors,
    const Payloads& payloads, bool npy, const WireLimits& limits = {},
    MemoryBudget* budget = nullptr);

}  // namespace tenon
