// The one inference path, between a protocol's messages and the scheduler: a request's tensors are
// checked and bound to a model's inputs, and the outputs of its job are made ready to send.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/wire_tensor.h"
#include "server/rpc/backend.h"

namespace tenon {

struct WantedOutput {
  std::string name;
  // If above 0, only that many classes are wanted, as text.
  int64_t top_classes = 0;
};

struct InferenceRequest {
  // What the adapter found wrong with it. It then fails alone, under its id.
  absl::Status problem;
  std::string id;
  std::string model;
  int64_t version = 0;
  std::vector<WireTensor> inputs;
  std::vector<WantedOutput> outputs;  // Empty for all.
  WireEncoding output_encoding = WireEncoding::kRaw;
  uint64_t priority = 0;
  // Until it must have started, and ended. 0 for no limit.
  uint64_t start_within_microseconds = 0;
  uint64_t finish_within_microseconds = 0;
};

struct InferenceAnswer {
  absl::Status status;
  int64_t version = 0;
  std::vector<WireTensor> outputs;
  Timing timing;
};

// Fills `job`, taking the request's inputs. Sets `model` as soon as it is known.
absl::Status BindRequest(Backend& backend, Clock::time_point arrival, InferenceRequest& request,
                         ModelHandle& model, Job& job);

// Takes the outputs of a job that has come back.
InferenceAnswer MakeAnswer(const InferenceRequest& request, const Model& model, Job& job,
                           MemoryBudget* budget);

}  // namespace tenon
