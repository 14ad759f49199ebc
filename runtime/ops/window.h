#pragma once

#include <vector>

#include "runtime/graph/op.h"

namespace tenon {

enum class AutoPad : uint8_t {
  kExplicit,
  // The output is ceil(size / stride). An odd cell of padding goes after, or before.
  kSameUpper,
  kSameLower,
};

// How a convolution or a pool slides over the spatial axes. Each list has an entry for each of
// them, or is empty for the default: strides and dilations of 1, and no padding.
struct Window {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads_before;
  std::vector<int64_t> pads_after;
  AutoPad auto_pad = AutoPad::kExplicit;
  // Keeps a last window that hangs over the padding, if it starts before the padding after.
  bool ceil_mode = false;
};

// One spatial axis, with every default and automatic padding worked out.
struct WindowAxis {
  int64_t input;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  int64_t pad_after;
  int64_t output;
};

// Checks the lists' lengths and ranges.
absl::Status CheckWindow(const Window& window, int spatial_rank);

// The spatial sizes of the output, from those of the input and the kernel.
absl::StatusOr<Dims> InferWindow(const Window& window, const Dims& input, const Dims& kernel);

// For sizes that InferWindow has accepted.
std::vector<WindowAxis> ResolveWindow(const Window& window, std::span<const int64_t> input,
                                      std::span<const int64_t> kernel);

}  // namespace tenon
