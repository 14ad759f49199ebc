#pragma once

#include <array>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/base/buffer.h"

namespace tenon::cli {

// A decoded image, seen the way up that its EXIF tag asks for.
class Picture {
 public:
  static absl::StatusOr<Picture> Decode(const Buffer& file);

  int width() const { return transposed_ ? stored_height_ : stored_width_; }
  int height() const { return transposed_ ? stored_width_ : stored_height_; }
  // Red, green, blue and opacity, each from 0 to 255.
  std::array<float, 4> At(int x, int y) const;

 private:
  Picture() = default;

  std::shared_ptr<void> samples_;
  int stored_width_ = 0;
  int stored_height_ = 0;
  bool is_16_bit_ = false;
  bool transposed_ = false;
  bool mirrored_ = false;  // These two are about the stored axes.
  bool upside_down_ = false;
};

}  // namespace tenon::cli
