#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon {

// What folding constants may yet cost. All the graphs of a load, and all its passes, share one, so
// a small file cannot ask for gigabytes or minutes. What is not folded is computed in each run.
struct FoldAllowance {
  // Weights may be widened, transposed and scaled, each time into new memory.
  void GrantForWeights(size_t weight_bytes) {
    bytes += 16 * weight_bytes;
    multiply_adds += 64 * static_cast<int64_t>(weight_bytes);
  }

  size_t bytes = size_t{256} << 20;
  size_t growth = size_t{64} << 20;  // Of results over their inputs.
  int64_t multiply_adds = 500'000'000;
};

}  // namespace tenon
