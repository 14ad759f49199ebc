#include "runtime/ops/convolution_op.h"

#include <algorithm>

#include "runtime/ops/rules.h"

namespace tenon {
namespace {

// The input cell that meets an output cell through a kernel cell, or -1.
int64_t InputCell(const WindowAxis& axis, Direction direction, int64_t output, int64_t kernel) {
  const int64_t shift = kernel * axis.dilation - axis.pad_before;
  int64_t cell = output * axis.stride + shift;
  if (direction == Direction::kTransposed) {
    cell = (output - shift) % axis.stride == 0 ? (output - shift) / axis.stride : -1;
  }
  return cell >= 0 && cell < axis.input ? cell : -1;
}

}  // namespace

Dims ConvolutionShape(Facts inputs, Dims spatial) {
  spatial.insert(spatial.begin(), inputs[kProductInput].shape[0]);
  spatial.push_back(inputs[kProductWeights].shape[0]);
  return spatial;
}

ProductWeights ConvolutionWeights(const Window& window, int64_t groups, Facts inputs) {
  const TensorShape sizes = inputs[kProductWeights].sizes();
  ProductWeights weights = {
      .shape = {.groups = groups, .inputs = sizes.back(), .outputs = sizes[0] / groups}};
  const auto fill = [](std::span<const int64_t> list, Extent3& extent) {
    std::ranges::copy_backward(list, extent.end());
  };
  fill(SpatialSizes(sizes), weights.shape.kernel);
  fill(window.strides, weights.shape.stride);
  fill(window.dilations, weights.shape.dilation);
  weights.hints.is_planar = sizes.size() == 4;
  if (const Fact& x = inputs[kProductInput]; x.has_rank) {
    TensorShape known = x.sizes();
    std::ranges::replace(known, kDynamic, 0);
    weights.hints.input = {1, 1, 1};
    fill(SpatialSizes(known), weights.hints.input);
    const int64_t pixels = Volume(weights.hints.input);
    weights.hints.may_have_few_rows = pixels > 0 && pixels <= 16;
  }
  return weights;
}

ProductCalls ConvolutionCalls(std::span<const WindowAxis> axes, Facts inputs) {
  Placement placement = {.images = inputs[kProductInput].shape[0].number()};
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = placement.input.size() - axes.size() + i;
    placement.input[axis] = axes[i].input;
    placement.output[axis] = axes[i].output;
    placement.pad[axis] = axes[i].pad_before;
  }
  return {placement};
}

void EvaluateConvolution(const Arithmetic& arithmetic, Clamp clamp, int64_t groups,
                         std::span<const WindowAxis> axes, Direction direction, Inputs inputs,
                         const Tensor& output) {
  const TensorShape& x = inputs[kProductInput].shape();
  const TensorShape& weights = inputs[kProductWeights].shape();
  const int64_t depth = weights.back();
  const int64_t taps = NumElements(SpatialSizes(weights));
  ReferenceProduct product(arithmetic, clamp, inputs, NumElements(std::span(x).subspan(1)));
  std::vector<std::pair<int64_t, int64_t>> cells;  // Of x and of the kernel.
  ForEachIndex(std::span(output.shape()).first(x.size() - 1), [&](std::span<const int64_t> place) {
    cells.clear();
    int64_t tap = -1;
    ForEachIndex(SpatialSizes(weights), [&](std::span<const int64_t> kernel) {
      ++tap;
      int64_t pixel = place[0];
      for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t cell = InputCell(axes[i], direction, place[i + 1], kernel[i]);
        if (cell < 0) return;
        pixel = pixel * axes[i].input + cell;
      }
      cells.emplace_back(pixel, tap);
    });
    for (int64_t channel = 0; channel < weights[0]; ++channel) {
      const int64_t group = channel / (weights[0] / groups);
      product.Begin(place[0], channel);
      for (const auto& [pixel, cell] : cells) {
        product.Add(pixel * x.back() + group * depth, (channel * taps + cell) * depth, depth);
      }
      product.End();
    }
  });
  product.Store(output);
}

}  // namespace tenon
