#pragma once

#include "client/cli/files/sources.h"
#include "client/cpp/named_tensor.h"

namespace tenon::cli {

// Where "[NAME=]FILE" arguments send a model's outputs. An archive without a name takes them all;
// other files without one go by position. A folder takes a file for each job.
absl::StatusOr<std::vector<Argument>> PlanOutputs(const std::vector<std::string>& files,
                                                  const Side& outputs);

// The arguments for one job: "{}" in a path, or a file in a folder, is named by `stem`.
std::vector<Argument> ForJob(std::vector<Argument> arguments, const std::string& stem,
                             size_t outputs);

// Each file's ending gives its format, and .npy is the default.
absl::Status WriteOutputs(std::span<const Argument> plan, const NamedTensors& outputs);

}  // namespace tenon::cli
