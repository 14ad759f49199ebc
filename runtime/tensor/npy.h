// NumPy's .npy files: versions 1 to 3, either byte order, C or Fortran order.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "runtime/tensor/tensor.h"

namespace tenon {

// The array in `file`, row-major and in this machine's byte order. It shares the file's memory
// where it is stored that way, and is otherwise a copy charged to `budget`.
absl::StatusOr<OwnedTensor> ReadNpy(const Buffer& file, MemoryBudget* budget = nullptr);

// A .npy file in two parts, so that the data need not be copied behind its header.
struct NpyFile {
  std::string header;
  Buffer data;
};

// bfloat16 has no .npy form and is written as float32.
absl::StatusOr<NpyFile> WriteNpy(const OwnedTensor& tensor, MemoryBudget* budget = nullptr);

}  // namespace tenon
