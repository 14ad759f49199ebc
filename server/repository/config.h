// Triton's config.pbtxt: which keys refuse a model, and which versions it asks for.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "proto/model_config.pb.h"
#include "runtime/base/precision.h"

namespace tenon {

struct ParsedConfig {
  inference::ModelConfig config;
  // The keys that Tenon does not read.
  std::set<std::string> skipped;
};

// Refuses, by name, what would change answers and cannot be honoured.
absl::StatusOr<ParsedConfig> ParseConfig(const std::string& text, const std::string& model_name);

// The "precision" parameter of a config that ParseConfig gave.
std::optional<Precision> ConfiguredPrecision(const inference::ModelConfig& config);

// Those of `present` to serve. An error if there are none, or a version asked for is missing.
absl::StatusOr<std::set<int64_t>> SelectVersions(const inference::ModelVersionPolicy& policy,
                                                 std::set<int64_t> present);

}  // namespace tenon
