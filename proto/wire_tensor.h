// A tensor as either protocol carries it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/tensor/tensor.h"

namespace tenon {

enum class WireEncoding : uint8_t {
  kRaw,
  kNpy,
  // The Open Inference Protocol's BYTES: each element behind its length in four bytes.
  kStrings,
};

struct WireTensor {
  std::string name;
  WireEncoding encoding = WireEncoding::kRaw;
  // A .npy file has its own, and needs none here.
  TensorInfo info;
  // The bytes are `prefix` and then `data`. A tensor that has been read has no prefix.
  std::string prefix;
  Buffer data;

  size_t size() const { return prefix.size() + data.size(); }
};

// Both share the tensor's memory wherever they can. `encoding` is kRaw or kNpy.
absl::StatusOr<WireTensor> EncodeTensor(std::string name, const OwnedTensor& tensor,
                                        WireEncoding encoding, MemoryBudget* budget = nullptr);
absl::StatusOr<OwnedTensor> DecodeTensor(const WireTensor& tensor, MemoryBudget* budget = nullptr);

// RESOURCE_EXHAUSTED if the number is above its limit.
absl::Status CheckTensorCount(size_t count, size_t limit);
absl::Status CheckRank(size_t rank, size_t limit);

}  // namespace tenon
