// Tensors and bindings to and from the messages of tenon.v1.
//
// To send:     WriteChunks(request, tensors, kChunkBytes), one Write for each.
// To receive:  reader.Read(buffer, response) until !response.more(), then reader.Finish().
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "proto/tenon.pb.h"
#include "proto/wire.h"
#include "proto/wire_tensor.h"
#include "runtime/tensor/binding.h"

namespace tenon {

inline constexpr size_t kChunkBytes = size_t{1} << 20;

v1::DataType ToMessage(DataType type);
absl::StatusOr<DataType> FromMessage(v1::DataType type);
absl::StatusOr<WireEncoding> FromMessage(v1::Encoding encoding);

v1::Binding ToMessage(const BindingInfo& binding);
absl::StatusOr<BindingInfo> FromMessage(const v1::Binding& message);

// The messages that carry `head`, which holds no tensors itself, with about `chunk_bytes` of
// `tensors` in each. The Infer call takes one message: pass SIZE_MAX.
std::vector<grpc::ByteBuffer> WriteChunks(const v1::InferRequest& head,
                                          std::span<const WireTensor> tensors, size_t chunk_bytes);
std::vector<grpc::ByteBuffer> WriteChunks(const v1::InferResponse& head,
                                          std::span<const WireTensor> tensors, size_t chunk_bytes);

// Gathers the tensors of one request or answer after another, copying their bytes once.
class ChunkReader {
 public:
  explicit ChunkReader(WireLimits limits = {}, MemoryBudget* budget = nullptr)
      : limits_(limits), budget_(budget) {}

  // Fills `message`, but for the tensors' bytes. This fails only if the message cannot be parsed;
  // what is wrong with its tensors is kept for Finish.
  absl::Status Read(const grpc::ByteBuffer& buffer, v1::InferRequest& message);
  absl::Status Read(const grpc::ByteBuffer& buffer, v1::InferResponse& message);

  // The tensors read since the last call.
  absl::StatusOr<std::vector<WireTensor>> Finish();

 private:
  template <typename Message, typename Pieces>
  absl::Status ReadPieces(const grpc::ByteBuffer& buffer, Message& message, const Pieces& pieces);
  absl::Status Add(const v1::Tensor& piece, const WireBytes& bytes);
  absl::Status Begin(const v1::Tensor& piece, size_t size);
  absl::Status Incomplete() const;

  WireLimits limits_;
  MemoryBudget* budget_;
  std::vector<WireTensor> tensors_;
  size_t total_bytes_ = 0;
  size_t missing_bytes_ = 0;  // Of the last tensor.
  absl::Status status_;
};

}  // namespace tenon
