// ConstTensor and Tensor are views, read-only and writable, that cannot be made over memory of the
// wrong size. OwnedTensor is a Tensor that also keeps its memory alive.
#pragma once

#include <cassert>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/base/buffer.h"
#include "runtime/tensor/tensor_info.h"

namespace tenon {

class ConstTensor {
 public:
  // An empty float32 vector.
  ConstTensor() = default;
  // `bytes` must have exactly the size of `info`, and be aligned for its elements.
  static absl::StatusOr<ConstTensor> Create(TensorInfo info, std::span<const std::byte> bytes);

  const TensorInfo& info() const { return info_; }
  DataType type() const { return info_.type; }
  const TensorShape& shape() const { return info_.shape; }
  int rank() const { return static_cast<int>(info_.shape.size()); }
  int64_t num_elements() const { return static_cast<int64_t>(bytes_.size() / SizeOf(type())); }
  std::span<const std::byte> bytes() const { return bytes_; }

  template <typename T>
  std::span<const T> values() const {
    assert(DataTypeOf<T>() == type());
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  // Whether the bytes lie in a Buffer, so that a run can read them where they are.
  bool is_padded() const { return padded_; }

 protected:
  ConstTensor(TensorInfo info, std::span<const std::byte> bytes, bool padded)
      : info_(std::move(info)), bytes_(bytes), padded_(padded) {}

 private:
  TensorInfo info_ = {.shape = {0}};
  std::span<const std::byte> bytes_;
  bool padded_ = false;
};

class Tensor : public ConstTensor {
 public:
  Tensor() = default;
  static absl::StatusOr<Tensor> Create(TensorInfo info, std::span<std::byte> bytes);

  std::span<std::byte> mutable_bytes() const {
    return {const_cast<std::byte*>(bytes().data()), bytes().size()};
  }

  template <typename T>
  std::span<T> mutable_values() const {
    return {const_cast<T*>(values<T>().data()), values<T>().size()};
  }

 protected:
  using ConstTensor::ConstTensor;
};

// Copies share the same bytes.
class OwnedTensor : public Tensor {
 public:
  OwnedTensor() = default;
  static absl::StatusOr<OwnedTensor> Create(TensorInfo info, Buffer buffer);
  // Uninitialised.
  static absl::StatusOr<OwnedTensor> Allocate(TensorInfo info, MemoryBudget* budget = nullptr);
  // `bytes` need not be aligned.
  static absl::StatusOr<OwnedTensor> CopyOf(TensorInfo info, std::span<const std::byte> bytes,
                                            MemoryBudget* budget = nullptr);

  const Buffer& buffer() const { return buffer_; }

 private:
  OwnedTensor(TensorInfo info, Buffer buffer)
      : Tensor(std::move(info), buffer.bytes(), true), buffer_(std::move(buffer)) {}

  Buffer buffer_;
};

// INVALID_ARGUMENT, with both counts, unless a tensor of `info` takes `size` bytes.
absl::Status CheckByteSize(const TensorInfo& info, size_t size);

}  // namespace tenon
