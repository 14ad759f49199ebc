// JPEG, PNG and BMP files as a network's input. Pixels are float32 from 0 to 255 until they are
// normalised.
#pragma once

#include "client/cli/files/options.h"
#include "runtime/tensor/tensor.h"

namespace tenon::cli {

bool IsImage(absl::string_view file);

// Upright, resized and laid out for `declared`. An open height or width is the image's own.
absl::StatusOr<OwnedTensor> ReadImage(const Buffer& file, const TensorShape& declared,
                                      const ImageOptions& options);

// `pixels` may have any type; the result is float32.
absl::StatusOr<OwnedTensor> NormalizePixels(const ConstTensor& pixels, const ImageOptions& options);

}  // namespace tenon::cli
