#include "proto/wire_tensor.h"

#include <utility>

#include "runtime/base/status.h"
#include "runtime/tensor/npy.h"

namespace tenon {

absl::StatusOr<WireTensor> EncodeTensor(std::string name, const OwnedTensor& tensor,
                                        WireEncoding encoding, MemoryBudget* budget) {
  WireTensor wire = {.name = std::move(name),
                     .encoding = encoding,
                     .info = {.shape = tensor.shape(), .type = tensor.type()},
                     .data = tensor.buffer()};
  if (encoding == WireEncoding::kNpy) {
    TENON_ASSIGN_OR_RETURN(NpyFile file, WriteNpy(tensor, budget));
    if (tensor.type() == DataType::kBFloat16) wire.info.type = DataType::kFloat32;
    wire.prefix = std::move(file.header);
    wire.data = std::move(file.data);
  }
  return wire;
}

absl::StatusOr<OwnedTensor> DecodeTensor(const WireTensor& tensor, MemoryBudget* budget) {
  if (tensor.encoding == WireEncoding::kStrings) return Unsupported("BYTES are not numbers");
  if (tensor.encoding == WireEncoding::kNpy) return ReadNpy(tensor.data, budget);
  return OwnedTensor::Create(tensor.info, tensor.data);
}

absl::Status CheckTensorCount(size_t count, size_t limit) {
  if (count <= limit) return absl::OkStatus();
  return Exhausted("more tensors than the limit of ", limit);
}

absl::Status CheckRank(size_t rank, size_t limit) {
  if (rank <= limit) return absl::OkStatus();
  return Exhausted(rank, " dimensions are more than the limit of ", limit);
}

}  // namespace tenon
