// What one run of a model gave, as the user is shown it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/files/expect.h"
#include "client/cpp/named_tensor.h"
#include "runtime/base/run_options.h"

namespace tenon::cli {

struct RankedClass {
  int64_t index = 0;
  int64_t element = 0;  // Its place in the whole tensor.
  std::string label;
};

// The best classes of each row of a batch.
using Ranking = std::vector<std::vector<RankedClass>>;

struct Result {
  std::string input;  // Set where there are many.
  std::string error;  // Set in place of the rest.
  NamedTensors outputs;
  // Each of these is empty, or has an entry for each output.
  std::vector<Ranking> rankings;
  std::vector<std::optional<Comparison>> comparisons;
  std::vector<OperatorProfile> profile;
};

// The first axis is the batch, unless it is the only one; the others together are the classes.
int64_t CountClasses(const ConstTensor& scores);
// `labels` is empty, or has one for each class.
Ranking RankClasses(const ConstTensor& scores, int64_t count, std::span<const std::string> labels);

std::string FormatResult(const Result& result);

}  // namespace tenon::cli
