#include "proto/tenon_messages.h"

#include <algorithm>
#include <utility>

#include "runtime/base/status.h"

namespace tenon {
namespace {

// Requests and answers number these alike, so that one writer and one reader serve both.
constexpr int kTensorsField = v1::InferRequest::kInputsFieldNumber;
static_assert(kTensorsField == v1::InferResponse::kOutputsFieldNumber);
static_assert(int{v1::InferRequest::kIdFieldNumber} == v1::InferResponse::kIdFieldNumber);
static_assert(int{v1::InferRequest::kMoreFieldNumber} == v1::InferResponse::kMoreFieldNumber);

// Both enums list the types in one order.
static_assert(v1::DataType_MAX == kAllDataTypes.size());
static_assert(v1::DATA_TYPE_BFLOAT16 == static_cast<int>(DataType::kBFloat16) + 1);

// Writes bytes [begin, end) of `tensor`, and returns the size of the piece.
size_t WritePiece(const WireTensor& tensor, size_t begin, size_t end, MessageWriter& writer) {
  v1::Tensor piece;
  piece.set_name(tensor.name);
  if (begin == 0) {
    piece.set_dtype(ToMessage(tensor.info.type));
    piece.mutable_shape()->Add(tensor.info.shape.begin(), tensor.info.shape.end());
    if (tensor.encoding == WireEncoding::kNpy) piece.set_encoding(v1::ENCODING_NPY);
    if (end < tensor.size()) piece.set_total_bytes(tensor.size());
  }
  const size_t size =
      piece.ByteSizeLong() + MessageWriter::FieldSize(v1::Tensor::kDataFieldNumber, end - begin);
  writer.BeginField(kTensorsField, size);
  writer.AddFields(piece);
  writer.BeginField(v1::Tensor::kDataFieldNumber, end - begin);
  const size_t split = tensor.prefix.size();
  if (begin < split) writer.AddBytes(absl::string_view(tensor.prefix).substr(begin, end - begin));
  if (end > split) {
    const size_t from = std::max(begin, split);
    writer.AddBuffer(tensor.data.Slice(from - split, end - from));
  }
  return size;
}

std::vector<grpc::ByteBuffer> WriteAfter(const google::protobuf::MessageLite& head,
                                         const std::string& id, std::span<const WireTensor> tensors,
                                         size_t chunk_bytes) {
  std::vector<grpc::ByteBuffer> messages;
  MessageWriter writer;
  writer.AddFields(head);
  size_t used = 0;
  for (const WireTensor& tensor : tensors) {
    size_t begin = 0;
    do {
      if (used >= chunk_bytes) {
        v1::InferResponse link;
        link.set_more(true);
        writer.AddFields(link);
        messages.push_back(writer.Finish());
        link.set_more(false);
        link.set_id(id);
        writer.AddFields(link);
        used = 0;
      }
      const size_t end = begin + std::min(tensor.size() - begin, chunk_bytes - used);
      used += WritePiece(tensor, begin, end, writer);
      begin = end;
    } while (begin < tensor.size());
  }
  messages.push_back(writer.Finish());
  return messages;
}

}  // namespace

v1::DataType ToMessage(DataType type) {
  return static_cast<v1::DataType>(static_cast<int>(type) + 1);
}

absl::StatusOr<DataType> FromMessage(v1::DataType type) {
  if (type == v1::DATA_TYPE_UNSPECIFIED) return Invalid("the dtype is not set");
  if (!v1::DataType_IsValid(type)) return Invalid("there is no dtype ", static_cast<int>(type));
  return kAllDataTypes[type - 1];
}

absl::StatusOr<WireEncoding> FromMessage(v1::Encoding encoding) {
  if (encoding == v1::ENCODING_RAW) return WireEncoding::kRaw;
  if (encoding == v1::ENCODING_NPY) return WireEncoding::kNpy;
  return Invalid("there is no encoding ", static_cast<int>(encoding));
}

v1::Binding ToMessage(const BindingInfo& binding) {
  v1::Binding message;
  message.set_name(binding.name);
  message.set_id(binding.id);
  message.set_dtype(ToMessage(binding.info.type));
  message.mutable_shape()->Add(binding.info.shape.begin(), binding.info.shape.end());
  message.set_any_rank(!binding.has_rank);
  message.set_alias(binding.alias);
  if (const auto& from = binding.info.quantization) {
    v1::Quantization& to = *message.mutable_quantization();
    to.mutable_scales()->Add(from->scales.begin(), from->scales.end());
    to.mutable_offsets()->Add(from->offsets.begin(), from->offsets.end());
    to.set_axis(from->axis);
  }
  return message;
}

absl::StatusOr<BindingInfo> FromMessage(const v1::Binding& message) {
  BindingInfo binding = {.name = message.name(),
                         .id = message.id(),
                         .info = {.shape = {message.shape().begin(), message.shape().end()}},
                         .has_rank = !message.any_rank(),
                         .alias = message.alias()};
  TENON_ASSIGN_OR_RETURN(binding.info.type, FromMessage(message.dtype()));
  if (message.has_quantization()) {
    const v1::Quantization& from = message.quantization();
    if (from.scales().empty() || from.scales_size() != from.offsets_size()) {
      return Invalid("'", binding.name, "' needs as many offsets as scales, and at least one");
    }
    binding.info.quantization = std::make_shared<Quantization>(
        Quantization{.scales = {from.scales().begin(), from.scales().end()},
                     .offsets = {from.offsets().begin(), from.offsets().end()},
                     .axis = from.axis()});
  }
  return binding;
}

std::vector<grpc::ByteBuffer> WriteChunks(const v1::InferRequest& head,
                                          std::span<const WireTensor> tensors, size_t chunk_bytes) {
  return WriteAfter(head, head.id(), tensors, chunk_bytes);
}

std::vector<grpc::ByteBuffer> WriteChunks(const v1::InferResponse& head,
                                          std::span<const WireTensor> tensors, size_t chunk_bytes) {
  return WriteAfter(head, head.id(), tensors, chunk_bytes);
}

template <typename Message, typename Pieces>
absl::Status ChunkReader::ReadPieces(const grpc::ByteBuffer& buffer, Message& message,
                                     const Pieces& pieces) {
  TENON_ASSIGN_OR_RETURN(
      const Payloads payloads,
      ReadMessage(buffer, {.tensors = kTensorsField, .nested = v1::Tensor::kDataFieldNumber},
                  message, limits_));
  for (int i = 0; i < pieces.size() && status_.ok(); ++i) {
    status_ = Add(pieces[i], payloads.nested[i]);
  }
  if (!status_.ok()) tensors_.clear();
  return absl::OkStatus();
}

absl::Status ChunkReader::Read(const grpc::ByteBuffer& buffer, v1::InferRequest& message) {
  return ReadPieces(buffer, message, message.inputs());
}

absl::Status ChunkReader::Read(const grpc::ByteBuffer& buffer, v1::InferResponse& message) {
  return ReadPieces(buffer, message, message.outputs());
}

absl::StatusOr<std::vector<WireTensor>> ChunkReader::Finish() {
  if (status_.ok() && missing_bytes_ > 0) status_ = Incomplete();
  ChunkReader done = std::exchange(*this, ChunkReader(limits_, budget_));
  if (!done.status_.ok()) return done.status_;
  return std::move(done.tensors_);
}

absl::Status ChunkReader::Add(const v1::Tensor& piece, const WireBytes& bytes) {
  if (missing_bytes_ == 0) {
    const size_t size = piece.total_bytes() != 0 ? piece.total_bytes() : bytes.size;
    TENON_RETURN_IF_ERROR(Within(Begin(piece, size), "'", piece.name(), "'"));
  } else if (!piece.name().empty() && piece.name() != tensors_.back().name) {
    return Incomplete();
  }
  const Buffer& data = tensors_.back().data;
  if (bytes.size > missing_bytes_) {
    return Invalid("'", tensors_.back().name, "' has more than its total_bytes of ", data.size());
  }
  bytes.CopyTo(data.data() + (data.size() - missing_bytes_));
  missing_bytes_ -= bytes.size;
  return absl::OkStatus();
}

absl::Status ChunkReader::Begin(const v1::Tensor& piece, size_t size) {
  TENON_RETURN_IF_ERROR(CheckTensorCount(tensors_.size() + 1, limits_.tensors));
  if (size > limits_.tensor_bytes - total_bytes_) {
    return Exhausted("the tensors take more than the limit of ", limits_.tensor_bytes, " bytes");
  }
  WireTensor tensor = {.name = piece.name()};
  TENON_ASSIGN_OR_RETURN(tensor.encoding, FromMessage(piece.encoding()));
  if (tensor.encoding == WireEncoding::kRaw) {
    TENON_RETURN_IF_ERROR(CheckRank(piece.shape_size(), limits_.rank));
    tensor.info.shape.assign(piece.shape().begin(), piece.shape().end());
    TENON_ASSIGN_OR_RETURN(tensor.info.type, FromMessage(piece.dtype()));
    TENON_RETURN_IF_ERROR(CheckByteSize(tensor.info, size));
  }
  TENON_ASSIGN_OR_RETURN(tensor.data, Buffer::Allocate(size, budget_));
  tensors_.push_back(std::move(tensor));
  total_bytes_ += size;
  missing_bytes_ = size;
  return absl::OkStatus();
}

absl::Status ChunkReader::Incomplete() const {
  const WireTensor& last = tensors_.back();
  return Invalid("'", last.name, "' has total_bytes ", last.size(), ", but only ",
                 last.size() - missing_bytes_, " came");
}

}  // namespace tenon
