#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x [N, H, W, C], boxes [R, 4], int64 images [R]) pools each box (left, top, right, bottom) of its
// image into [R, height, width, C], from bilinear samples. For float32 and float64. An image out of
// range, or a box that is not finite, is an error of the run.
struct RoiAlign {
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;  // Along each side of a bin; 0 for one to each cell that it covers.
  float scale = 1;      // From the boxes' units to cells.
  bool half_pixel = true;
  // ONNX's "max": the largest weighted corner of any sample, in place of the samples' mean.
  bool take_max = false;
};
OpPtr MakeOp(RoiAlign attributes);

}  // namespace tenon
