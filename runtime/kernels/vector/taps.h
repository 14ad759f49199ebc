#pragma once

#include <cstdint>
#include <vector>

namespace tenon {

// How one axis is resampled: each output is a weighted sum of `count` inputs.
struct AxisTaps {
  int axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  int64_t count = 1;
  std::vector<int64_t> sources;  // `count` for each output.
  std::vector<double> weights;   // Likewise.
  std::vector<int64_t> outside;  // Outputs that take a fixed value instead.
};

}  // namespace tenon
