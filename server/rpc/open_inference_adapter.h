// The Open Inference Protocol's ModelInfer, and Triton's ModelStreamInfer.
#pragma once

#include <string>

#include "server/rpc/call.h"

namespace tenon {

Route OpenInferenceRoute(bool is_stream);

// 0 for an empty version, which lets the server choose.
absl::StatusOr<int64_t> ParseVersion(const std::string& text);

absl::Status NoSharedMemory();

}  // namespace tenon
