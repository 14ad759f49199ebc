// NumPy's .npz: a zip archive of .npy files.
#pragma once

#include "client/cpp/named_tensor.h"

namespace tenon::cli {

absl::StatusOr<NamedTensors> ReadNpz(const Buffer& file);
absl::StatusOr<Buffer> WriteNpz(const NamedTensors& arrays);

}  // namespace tenon::cli
