#pragma once

#include <array>

#include "runtime/graph/op.h"

namespace tenon {

// The end of an SSD detector, as TFLite defines it: decodes boxes and suppresses those that
// overlap. It takes encodings [1, B, 4 or more] as (y, x, height, width), scores [1, B, classes,
// after any background column] and anchors [B, 4]. With D = max_detections * classes_per_detection,
// it gives boxes [1, D, 4] as (top, left, bottom, right), their classes [1, D], their scores [1, D]
// and the number of detections [1]. All are float32, and unused rows are zeros.
struct DetectionPostProcess {
  int64_t classes = 1;
  int64_t max_detections = 1;
  int64_t classes_per_detection = 1;
  // Whether each class is suppressed apart. Otherwise a box goes by the score of its best class.
  bool per_class = false;
  int64_t detections_per_class = 100;
  float score_threshold = 0;
  float iou_threshold = 0.5F;
  std::array<float, 4> divisors = {1, 1, 1, 1};  // Of the four encodings.
};
OpPtr MakeOp(DetectionPostProcess attributes);

}  // namespace tenon
