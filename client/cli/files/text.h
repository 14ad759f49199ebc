// Tensors as text numbers.
//
// Some files can be read in more than one way: a comma may be a decimal mark, a first row of 0, 1,
// 2 may be pandas' column numbers, a first column may be an index. Every reading that the file
// gives grounds for is tried against the tensor's shape, and exactly one must fit.
#pragma once

#include <string>
#include <vector>

#include "client/cli/files/options.h"
#include "runtime/tensor/tensor.h"

namespace tenon::cli {

// `declared` may have open dimensions. Whatever was skipped is described in `notes`.
absl::StatusOr<OwnedTensor> ReadText(absl::string_view file, const TensorInfo& declared,
                                     const TextOptions& options, std::vector<std::string>& notes);

// One line for each row of the last axis, or for each value of a vector, as numpy.savetxt has it.
std::string WriteText(const ConstTensor& tensor, char separator);

}  // namespace tenon::cli
