// Outputs against golden ones.
#pragma once

#include "client/cli/files/sources.h"
#include "client/cpp/named_tensor.h"

namespace tenon::cli {

struct Comparison {
  bool matches = true;
  std::string text;  // The verdict, with the worst element.
};

// An element matches if |actual - golden| <= absolute + relative * |golden|; NaN matches NaN.
// Integers must be equal unless a tolerance is given. The types may differ.
Comparison Compare(const ConstTensor& actual, const ConstTensor& golden,
                   const ExpectOptions& options);

// For each of `outputs`, what the files expect of it, if anything.
absl::StatusOr<std::vector<std::optional<OwnedTensor>>> ReadGoldens(std::span<const Argument> files,
                                                                    const Side& side,
                                                                    const NamedTensors& outputs,
                                                                    const TextOptions& options);

}  // namespace tenon::cli
