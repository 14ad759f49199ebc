#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/window.h"

namespace tenon {

enum class PoolKind : uint8_t { kMax, kAverage };

// Channels-last, over 1 to 3 spatial axes. A second output of kMax holds the int64 position of each
// maximum, counted as if x were laid out channels-first.
struct Pool {
  PoolKind kind = PoolKind::kMax;
  std::vector<int64_t> kernel;
  Window window;
  bool count_padding = false;           // Whether an average divides by padded cells too.
  bool column_major_positions = false;  // Whether positions count the first spatial axis fastest.
  std::optional<Requantization> quantization;  // For kAverage on codes.
};
OpPtr MakeOp(Pool attributes);

}  // namespace tenon
