#pragma once

#include "client/cli/files/options.h"
#include "client/cli/target.h"

namespace tenon::cli {

// One request that a benchmark repeats, and the outputs that its answers must hold, if any.
struct Sample {
  std::vector<OwnedTensor> inputs;
  NamedTensors expected;

  // What is wrong with an answer, or nothing.
  std::optional<std::string> FindFault(const NamedTensors& outputs,
                                       const ExpectOptions& tolerances) const;
};

// One for each job. With `check`, what the files do not expect is taken from a run of the sample
// alone, and random inputs come in several kinds so that swapped answers show.
absl::StatusOr<std::vector<Sample>> PrepareSamples(Target& model, const InputOptions& inputs,
                                                   const ExpectOptions& expect, bool check);

}  // namespace tenon::cli
