#include "runtime/tensor/tensor.h"

#include "runtime/base/status.h"

namespace tenon {
namespace {

absl::Status CheckTensorMemory(const TensorInfo& info, std::span<const std::byte> bytes) {
  TENON_RETURN_IF_ERROR(CheckByteSize(info, bytes.size()));
  if (reinterpret_cast<uintptr_t>(bytes.data()) % SizeOf(info.type) != 0) {
    return Invalid("the memory of ", info.ToString(), " is not aligned for its elements");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckByteSize(const TensorInfo& info, size_t size) {
  TENON_ASSIGN_OR_RETURN(const size_t expected, ByteSize(info.type, info.shape));
  if (size != expected) {
    return Invalid(info.ToString(), " takes ", expected, " bytes, but got ", size);
  }
  return absl::OkStatus();
}

absl::StatusOr<ConstTensor> ConstTensor::Create(TensorInfo info, std::span<const std::byte> bytes) {
  TENON_RETURN_IF_ERROR(CheckTensorMemory(info, bytes));
  return ConstTensor(std::move(info), bytes, false);
}

absl::StatusOr<Tensor> Tensor::Create(TensorInfo info, std::span<std::byte> bytes) {
  TENON_RETURN_IF_ERROR(CheckTensorMemory(info, bytes));
  return Tensor(std::move(info), bytes, false);
}

absl::StatusOr<OwnedTensor> OwnedTensor::Create(TensorInfo info, Buffer buffer) {
  TENON_RETURN_IF_ERROR(CheckTensorMemory(info, buffer.bytes()));
  return OwnedTensor(std::move(info), std::move(buffer));
}

absl::StatusOr<OwnedTensor> OwnedTensor::Allocate(TensorInfo info, MemoryBudget* budget) {
  TENON_ASSIGN_OR_RETURN(const size_t size, ByteSize(info.type, info.shape));
  TENON_ASSIGN_OR_RETURN(Buffer buffer, Buffer::Allocate(size, budget));
  return OwnedTensor(std::move(info), std::move(buffer));
}

absl::StatusOr<OwnedTensor> OwnedTensor::CopyOf(TensorInfo info, std::span<const std::byte> bytes,
                                                MemoryBudget* budget) {
  TENON_RETURN_IF_ERROR(CheckByteSize(info, bytes.size()));
  TENON_ASSIGN_OR_RETURN(Buffer buffer, Buffer::CopyOf(bytes, budget));
  return OwnedTensor(std::move(info), std::move(buffer));
}

}  // namespace tenon
