#include "runtime/ops/window.h"

#include <algorithm>

#include "runtime/base/arithmetic.h"

namespace tenon {
namespace {

// Keeps products of a window's numbers far from overflow.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 30;

int64_t EntryOr(const std::vector<int64_t>& list, size_t axis, int64_t fallback) {
  return list.empty() ? fallback : list[axis];
}

WindowAxis ResolveWindowAxis(const Window& window, size_t axis, int64_t input, int64_t kernel) {
  WindowAxis a = {input,
                  kernel,
                  EntryOr(window.strides, axis, 1),
                  EntryOr(window.dilations, axis, 1),
                  EntryOr(window.pads_before, axis, 0),
                  EntryOr(window.pads_after, axis, 0)};
  const int64_t extent = (kernel - 1) * a.dilation + 1;
  if (window.auto_pad != AutoPad::kExplicit) {
    a.output = DivideRoundingUp(input, a.stride);
    const int64_t total = std::max<int64_t>(0, (a.output - 1) * a.stride + extent - input);
    a.pad_before = (window.auto_pad == AutoPad::kSameUpper ? total : total + 1) / 2;
    a.pad_after = total - a.pad_before;
    return a;
  }
  const int64_t room = input + a.pad_before + a.pad_after - extent;
  a.output = (Dim(room + (window.ceil_mode ? a.stride - 1 : 0)) / a.stride).number() + 1;
  if (window.ceil_mode && (a.output - 1) * a.stride >= input + a.pad_before) --a.output;
  return a;
}

}  // namespace

absl::Status CheckWindow(const Window& window, int spatial_rank) {
  const auto check = [&](const std::vector<int64_t>& list, const char* name, int64_t least) {
    if (!list.empty() && list.size() != spatial_rank) {
      return Invalid("there are ", list.size(), " ", name, " for ", spatial_rank, " spatial axes");
    }
    for (const int64_t entry : list) {
      if (entry < least || entry > kMaxWindowNumber) return Invalid(name, " cannot be ", entry);
    }
    return absl::OkStatus();
  };
  TENON_RETURN_IF_ERROR(check(window.strides, "strides", 1));
  TENON_RETURN_IF_ERROR(check(window.dilations, "dilations", 1));
  TENON_RETURN_IF_ERROR(check(window.pads_before, "pads", 0));
  return check(window.pads_after, "pads", 0);
}

absl::StatusOr<Dims> InferWindow(const Window& window, const Dims& input, const Dims& kernel) {
  if (input.size() != kernel.size()) {
    return Invalid("a kernel of ", ToString(kernel), " does not fit an input of ", ToString(input));
  }
  TENON_RETURN_IF_ERROR(CheckWindow(window, static_cast<int>(input.size())));
  Dims output(input.size());
  for (size_t i = 0; i < input.size(); ++i) {
    if (!kernel[i].is_number()) continue;
    const int64_t size = kernel[i].number();
    if (size < 1 || size > kMaxWindowNumber) return Invalid("a kernel size cannot be ", size);
    const bool sized = input[i].is_number();
    const WindowAxis axis = ResolveWindowAxis(window, i, sized ? input[i].number() : 1, size);
    if (!sized) {
      if (axis.stride == 1 && axis.output == 1) output[i] = input[i];
      continue;
    }
    if (axis.output < 1 && (axis.input > 0 || axis.output < 0)) {
      return Invalid("an input of ", ToString(input), " is smaller than the window of ",
                     ToString(kernel));
    }
    output[i] = axis.output;
  }
  return output;
}

std::vector<WindowAxis> ResolveWindow(const Window& window, std::span<const int64_t> input,
                                      std::span<const int64_t> kernel) {
  std::vector<WindowAxis> axes;
  axes.reserve(input.size());
  for (size_t i = 0; i < input.size(); ++i) {
    axes.push_back(ResolveWindowAxis(window, i, input[i], kernel[i]));
  }
  return axes;
}

}  // namespace tenon
