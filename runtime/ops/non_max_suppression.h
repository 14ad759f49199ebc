#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (boxes [N, B, 4], scores [N, classes, B], most per class?, IoU threshold?, score threshold?), as
// in ONNX: gives the int64 (image, class, box) of each box kept, as [count, 3]. The first two
// optional inputs default to 0.
struct NonMaxSuppression {
  // Whether a box is (centre x, centre y, width, height), and not two opposite corners (y, x).
  bool centered_boxes = false;
};
OpPtr MakeOp(NonMaxSuppression attributes);

}  // namespace tenon
