#pragma once

#include "client/cli/served_model.h"
#include "proto/open_inference_messages.h"

namespace tenon::cli {

// All of a request but its inputs.
inference::ModelInferRequest OpenInferenceHead(const std::string& model, int64_t version);

// The tensors of a response that ReadMessage has read.
absl::StatusOr<NamedTensors> OpenInferenceOutputs(const inference::ModelInferResponse& response,
                                                  const Payloads& payloads, bool npy);

}  // namespace tenon::cli
