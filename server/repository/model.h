// One loaded version of a model. It never changes, and a request's handle keeps it alive through a
// reload.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/model_config.pb.h"
#include "runtime/runtime.h"
#include "server/repository/config.h"
#include "server/repository/scan.h"
#include "server/repository/signature.h"
#include "server/scheduler/scheduler.h"

namespace tenon {

struct Model {
  std::string name;
  int64_t version = 0;
  Fingerprint fingerprint;
  inference::ModelConfig config;
  std::shared_ptr<const Network> network;
  Signature signature;
  // By output id; empty for an output that has none.
  std::vector<std::vector<std::string>> labels;
  Seconds load_time{0};

  // Shared with the model that this one replaced, so that counters carry on.
  std::shared_ptr<ModelStats> stats;
  std::unique_ptr<ModelQueues> queues;
};

using ModelHandle = std::shared_ptr<const Model>;

// By model, over its config.pbtxt. That of "" is for models which have neither.
using Precisions = std::map<std::string, Precision>;

struct LoadOptions {
  RuntimeOptions runtime;
  RunOptions run_limits;
  QueueLimits queue_limits;
  Precisions precisions;
};

// An empty config where there is no config.pbtxt.
absl::StatusOr<ParsedConfig> ReadConfig(const std::string& name, const ModelFiles& files);

// Loads a version and runs it once. `stats` may be null. Errors hold no path.
absl::StatusOr<ModelHandle> LoadModel(const std::string& name, int64_t version,
                                      const ModelFiles& files, const inference::ModelConfig& config,
                                      std::shared_ptr<ModelStats> stats,
                                      const LoadOptions& options);

}  // namespace tenon
