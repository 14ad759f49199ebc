// Greedy non-maximum suppression, for the operators that end detectors.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"

namespace tenon {

struct DetectionBox {
  float top;
  float left;
  float bottom;
  float right;
};

struct ScoredIndex {
  float score;  // Never NaN.
  int64_t index;

  // The higher score, or else the lower index.
  friend bool Outranks(const ScoredIndex& a, const ScoredIndex& b) {
    return a.score != b.score ? a.score > b.score : a.index < b.index;
  }
};

struct KeptBox {
  ScoredIndex source;
  DetectionBox box;
};

// Fills `kept` with the best candidates whose intersection over union with each better one kept is
// at most `threshold`, and returns how many there are. It reorders `candidates`, and asks only for
// the boxes that it reaches.
size_t SuppressOverlaps(std::span<ScoredIndex> candidates,
                        absl::FunctionRef<DetectionBox(int64_t index)> box_of, float threshold,
                        std::span<KeptBox> kept);

}  // namespace tenon
