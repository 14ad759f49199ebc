#pragma once

#include <span>

#include "runtime/kernels/dynamic_range.h"

namespace tenon {

class ThreadPool;
struct TileSet;

// Turns rows of floats into int8 codes, each row over the range that it has.
class DynamicQuantizer {
 public:
  explicit DynamicQuantizer(bool symmetric);

  // There is a row of `row_size` values for each of `scales`, which it sets.
  void Quantize(const float* values, int64_t row_size, std::span<DynamicScale> scales,
                int8_t* codes, ThreadPool* pool) const;

 private:
  const TileSet* tiles_;
  bool symmetric_;
};

}  // namespace tenon
