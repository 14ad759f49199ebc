#pragma once

#include "runtime/graph/op.h"
#include "runtime/ops/resize.h"

namespace tenon {

enum class GridPadding : uint8_t { kZeros, kBorder, kReflection };

// Channels-last, over R = 1 to 3 spatial axes: x [N, spatial..., C] is read at the points of a grid
// [N, points..., R] of the same type, float32 or float64, to give [N, points..., C]. A point lists
// its coordinates from the last axis to the first, each running from -1 to 1 across the image.
struct GridSample {
  ResizeMode mode = ResizeMode::kLinear;
  GridPadding padding = GridPadding::kZeros;
  bool align_corners = false;  // Whether -1 and 1 are the centres of the edge cells.
};
OpPtr MakeOp(GridSample attributes);

}  // namespace tenon
