// The Open Inference Protocol's InferTensorContents, decoded from the wire straight into a tensor.
// Parsed as a message, a request could take many times its own size before any limit applied.
#pragma once

#include "absl/status/statusor.h"
#include "proto/wire.h"
#include "runtime/tensor/tensor_info.h"

namespace tenon {

// The elements of a tensor of `info`. Refuses a wrong count, a wrong field and a value that does
// not fit the type.
absl::StatusOr<Buffer> ReadTypedContents(const WireBytes& contents, const TensorInfo& info,
                                         MemoryBudget* budget);

// The one entry of `bytes_contents`.
absl::StatusOr<WireBytes> OnlyBytesContent(WireBytes contents);

}  // namespace tenon
