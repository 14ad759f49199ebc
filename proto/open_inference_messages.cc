#include "proto/open_inference_messages.h"

#include <algorithm>
#include <array>
#include <utility>

#include "proto/typed_contents.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

// In the order of DataType.
constexpr std::array<absl::string_view, kAllDataTypes.size()> kOpenInferenceTypeNames = {
    "BOOL",  "INT8",   "UINT8", "INT16", "UINT16", "INT32", "UINT32",
    "INT64", "UINT64", "FP16",  "BF16",  "FP32",   "FP64"};
constexpr char kBytesType[] = "BYTES";

// What stands before each element of a raw BYTES tensor.
using ElementLength = uint32_t;

size_t RawSize(const WireTensor& tensor) {
  return tensor.size() + (tensor.encoding == WireEncoding::kNpy ? sizeof(ElementLength) : 0);
}

void DescribeTensors(std::span<const WireTensor> tensors,
                     google::protobuf::RepeatedPtrField<inference::InferTensor>& messages) {
  messages.Clear();
  for (const WireTensor& tensor : tensors) {
    inference::InferTensor& message = *messages.Add();
    message.set_name(tensor.name);
    message.set_datatype(tensor.encoding == WireEncoding::kRaw
                             ? std::string(OpenInferenceTypeName(tensor.info.type))
                             : kBytesType);
    if (tensor.encoding == WireEncoding::kNpy) {
      message.add_shape(1);
    } else {
      message.mutable_shape()->Add(tensor.info.shape.begin(), tensor.info.shape.end());
    }
  }
}

grpc::ByteBuffer WriteRaw(const google::protobuf::MessageLite& head,
                          std::span<const WireTensor> tensors, const PayloadFields& fields) {
  MessageWriter writer;
  if (fields.wrapper != 0) {
    size_t size = head.ByteSizeLong();
    for (const WireTensor& tensor : tensors) {
      size += MessageWriter::FieldSize(fields.raw, RawSize(tensor));
    }
    writer.BeginField(fields.wrapper, size);
  }
  writer.AddFields(head);
  for (const WireTensor& tensor : tensors) {
    writer.BeginField(fields.raw, RawSize(tensor));
    if (tensor.encoding == WireEncoding::kNpy) {
      const auto length = static_cast<ElementLength>(tensor.size());
      writer.AddBytes({reinterpret_cast<const char*>(&length), sizeof(length)});
    }
    writer.AddBytes(tensor.prefix);
    writer.AddBuffer(tensor.data);
  }
  return writer.Finish();
}

// The one element of a BYTES tensor.
absl::StatusOr<WireBytes> OnlyElement(const TensorShape& shape, WireBytes bytes, bool raw) {
  if (shape != TensorShape{1}) {
    return Invalid("a .npy file is BYTES of shape [1], but got ", ShapeToString(shape));
  }
  if (!raw) return OnlyBytesContent(std::move(bytes));
  ElementLength length = 0;
  if (bytes.size < sizeof(length)) return Invalid("BYTES must begin with a 4-byte length");
  bytes.TakeFront(sizeof(length)).CopyTo(reinterpret_cast<std::byte*>(&length));
  if (length != bytes.size) {
    return Invalid("the length before the .npy file is ", length, ", but ", bytes.size,
                   " bytes follow");
  }
  return bytes;
}

// `room` is what is left of the limit on bytes.
absl::StatusOr<WireTensor> ReadTensor(const inference::InferTensor& message, const WireBytes& bytes,
                                      bool raw, bool npy, const WireLimits& limits, size_t room,
                                      MemoryBudget* budget) {
  TENON_RETURN_IF_ERROR(CheckRank(message.shape_size(), limits.rank));
  WireTensor tensor = {.name = message.name(),
                       .info = {.shape = {message.shape().begin(), message.shape().end()}}};
  const WireBytes* source = &bytes;
  WireBytes file;
  size_t size = bytes.size;
  if (message.datatype() != kBytesType) {
    TENON_ASSIGN_OR_RETURN(tensor.info.type, ParseOpenInferenceType(message.datatype()));
    if (raw) TENON_RETURN_IF_ERROR(CheckByteSize(tensor.info, bytes.size));
    TENON_ASSIGN_OR_RETURN(size, ByteSize(tensor.info.type, tensor.info.shape));
  } else if (npy) {
    tensor.encoding = WireEncoding::kNpy;
    TENON_ASSIGN_OR_RETURN(file, OnlyElement(tensor.info.shape, bytes, raw));
    source = &file;
    size = file.size;
  } else {
    tensor.encoding = WireEncoding::kStrings;
  }
  if (size > room) {
    return Exhausted("the tensors take more than the limit of ", limits.tensor_bytes, " bytes");
  }
  if (!raw && tensor.encoding == WireEncoding::kRaw) {
    TENON_ASSIGN_OR_RETURN(tensor.data, ReadTypedContents(bytes, tensor.info, budget));
  } else {
    TENON_ASSIGN_OR_RETURN(tensor.data, Buffer::Allocate(size, budget));
    source->CopyTo(tensor.data.data());
  }
  return tensor;
}

}  // namespace

absl::string_view OpenInferenceTypeName(DataType type) {
  return kOpenInferenceTypeNames[static_cast<size_t>(type)];
}

absl::StatusOr<DataType> ParseOpenInferenceType(absl::string_view name) {
  const auto found = std::ranges::find(kOpenInferenceTypeNames, name);
  if (found == kOpenInferenceTypeNames.end()) {
    return Invalid("the datatype '", name, "' is not a type of numbers, such as FP32 or UINT8");
  }
  return kAllDataTypes[found - kOpenInferenceTypeNames.begin()];
}

grpc::ByteBuffer WriteWithTensors(inference::ModelInferRequest& head,
                                  std::span<const WireTensor> tensors) {
  DescribeTensors(tensors, *head.mutable_inputs());
  return WriteRaw(head, tensors, kInferRequestFields);
}

grpc::ByteBuffer WriteWithTensors(inference::ModelInferResponse& head,
                                  std::span<const WireTensor> tensors, bool for_stream) {
  DescribeTensors(tensors, *head.mutable_outputs());
  return WriteRaw(head, tensors, for_stream ? kStreamResponseFields : kInferResponseFields);
}

absl::StatusOr<std::vector<WireTensor>> ReadTensors(
    const google::protobuf::RepeatedPtrField<inference::InferTensor>& tensors,
    const Payloads& payloads, bool npy, const WireLimits& limits, MemoryBudget* budget) {
  TENON_RETURN_IF_ERROR(CheckTensorCount(tensors.size(), limits.tensors));
  const bool raw = !payloads.raw.empty();
  if (raw && payloads.raw.size() != static_cast<size_t>(tensors.size())) {
    return Invalid("expected raw contents for each of ", tensors.size(), " tensors, but got ",
                   payloads.raw.size());
  }
  std::vector<WireTensor> result;
  result.reserve(tensors.size());
  size_t room = limits.tensor_bytes;
  for (int i = 0; i < tensors.size(); ++i) {
    if (raw && payloads.nested[i].size > 0) {
      return Invalid("'", tensors[i].name(), "' has both raw and typed contents");
    }
    const WireBytes& bytes = raw ? payloads.raw[i] : payloads.nested[i];
    TENON_ASSIGN_OR_RETURN(WireTensor tensor,
                           Within(ReadTensor(tensors[i], bytes, raw, npy, limits, room, budget),
                                  "'", tensors[i].name(), "'"));
    room -= tensor.size();
    result.push_back(std::move(tensor));
  }
  return result;
}

}  // namespace tenon
