// Made-up inputs that a model is likely to accept.
#pragma once

#include <span>
#include <vector>

#include "client/cli/files/options.h"
#include "runtime/tensor/tensor.h"

namespace tenon::cli {

struct Recipe {
  Fill fill = Fill::kZeros;
  uint64_t seed = 0;
  int64_t open_size = 1;  // For open dimensions other than a batch, which is always 1.

  std::string ToString() const;
};

// What to try in turn, until the model accepts one.
std::vector<Recipe> RecipesFor(std::span<const TensorInfo> declared, Fill fill, uint64_t seed);

// Random floats lie in [0, 1), and 8-bit or quantised integers anywhere in their range. Other
// integers are 0 or 1, since they are usually indices or masks. A quantised zero is its offset.
absl::StatusOr<std::vector<OwnedTensor>> Generate(std::span<const TensorInfo> declared,
                                                  const Recipe& recipe);

}  // namespace tenon::cli
