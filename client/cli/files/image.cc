#include "client/cli/files/image.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "client/cli/files/picture.h"
#include "runtime/base/status.h"
#include "runtime/tensor/elements.h"

namespace tenon::cli {
namespace {

// Which axes of a tensor hold an image. Any before them are a batch of one.
struct ImageAxes {
  int height = 0;
  int width = 0;
  std::optional<int> channels;
};

absl::StatusOr<ImageAxes> FindImageAxes(const TensorShape& shape, const ImageOptions& options) {
  const int rank = static_cast<int>(shape.size());
  const auto holds_colours = [&](int axis) {
    return shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4;
  };
  if (rank == 2 && shape[0] > 1 && shape[1] > 1) return ImageAxes{0, 1};
  if (rank == 3 || (rank == 4 && (shape[0] == 1 || shape[0] == kDynamic))) {
    const bool last = options.layout != "nchw" && holds_colours(rank - 1);
    const bool first = options.layout != "nhwc" && holds_colours(rank - 3);
    if (last && first) {
      return Invalid(ShapeToString(shape),
                     " could have its channels first or last; say which with ",
                     "--layout nchw or --layout nhwc");
    }
    if (last) return ImageAxes{rank - 3, rank - 2, rank - 1};
    if (first) return ImageAxes{rank - 2, rank - 1, rank - 3};
    if (rank == 3 && shape[0] == kDynamic) return ImageAxes{1, 2};
  }
  return Invalid(ShapeToString(shape), " is not the shape of one image with 1, 3 or 4 channels");
}

// The source positions that make up one resized position.
struct Taps {
  int first = 0;
  std::vector<float> weights;
};

// Resizes the middle `kept` of `from` positions to `to`, with a triangle as wide as the step. That
// is the bilinear filter of Pillow and torchvision, which does not alias when it shrinks.
std::vector<Taps> TriangleTaps(int from, double kept, int64_t to) {
  const double step = kept / static_cast<double>(to);
  const double reach = std::max(step, 1.0);
  std::vector<Taps> all(to);
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (from - kept) / 2 + (static_cast<double>(i) + 0.5) * step;
    auto& [first, weights] = all[i];
    first = std::max(0, static_cast<int>(std::lround(centre - reach)));
    const int end = std::min(from, static_cast<int>(std::lround(centre + reach)));
    float sum = 0;
    for (int at = first; at < end; ++at) {
      sum += weights.emplace_back(std::max(0.0, 1 - std::abs(at + 0.5 - centre) / reach));
    }
    for (float& weight : weights) weight /= sum;
  }
  return all;
}

using Pixel = std::array<float, 4>;

Pixel ToChannels(Pixel pixel, int64_t channels, bool bgr) {
  auto& [red, green, blue, opacity] = pixel;
  if (channels < 4 && opacity < 255) {
    for (float* colour : {&red, &green, &blue}) *colour = 255 - (255 - *colour) * opacity / 255;
  }
  if (channels == 1) return {green + 0.299F * (red - green) + 0.114F * (blue - green)};
  if (bgr) std::swap(red, blue);
  return pixel;
}

template <typename Source>
Pixel Blend(const Taps& taps, const Source& source) {
  Pixel sum = {};
  for (size_t i = 0; i < taps.weights.size(); ++i) {
    const Pixel pixel = source(taps.first + static_cast<int>(i));
    for (size_t c = 0; c < sum.size(); ++c) sum[c] += taps.weights[i] * pixel[c];
  }
  return sum;
}

int64_t StrideOf(const TensorShape& shape, int axis) {
  return NumElements(std::span(shape).subspan(axis + 1));
}

// value = (pixel - mean) / deviation, with one number for all channels or one for each.
struct Normalization {
  std::vector<float> mean = {0};
  std::vector<float> deviation = {1};
};

absl::StatusOr<std::vector<Normalization>> NormalizationSteps(const ImageOptions& options) {
  std::vector<Normalization> steps;
  if (options.normalize == "-1..1") steps.push_back({{127.5}, {127.5}});
  if (options.normalize == "0..1" || options.normalize == "imagenet") steps.push_back({{0}, {255}});
  if (options.normalize == "imagenet") {
    steps.push_back({{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}});
    if (options.bgr) {
      std::ranges::reverse(steps.back().mean);
      std::ranges::reverse(steps.back().deviation);
    }
  }
  const auto is_fraction = [](float value) { return value > 0 && value < 1; };
  if (options.normalize.empty() && (std::ranges::any_of(options.mean, is_fraction) ||
                                    std::ranges::any_of(options.deviation, is_fraction))) {
    return Invalid(
        "--mean and --std look meant for pixels from 0 to 1; add --normalize 0..1 if so, ",
        "or else --normalize 0..255");
  }
  Normalization& own = steps.emplace_back();
  if (!options.mean.empty()) own.mean = options.mean;
  if (!options.deviation.empty()) own.deviation = options.deviation;
  return steps;
}

}  // namespace

bool IsImage(absl::string_view file) {
  const bool is_bmp = absl::StartsWith(file, "BM") && file.size() > 17 && file[17] == '\0';
  return is_bmp || absl::StartsWith(file, "\x89PNG") || absl::StartsWith(file, "\xff\xd8\xff");
}

absl::StatusOr<OwnedTensor> ReadImage(const Buffer& file, const TensorShape& declared,
                                      const ImageOptions& options) {
  TENON_ASSIGN_OR_RETURN(const ImageAxes axes, FindImageAxes(declared, options));
  TENON_ASSIGN_OR_RETURN(const Picture picture, Picture::Decode(file));
  TensorShape shape = declared;
  if (shape[axes.height] == kDynamic) shape[axes.height] = picture.height();
  if (shape[axes.width] == kDynamic) shape[axes.width] = picture.width();
  std::ranges::replace(shape, kDynamic, 1);
  TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, OwnedTensor::Allocate({shape}));

  const int64_t height = shape[axes.height];
  const int64_t width = shape[axes.width];
  const int64_t channels = axes.channels ? shape[*axes.channels] : 1;
  double kept_width = picture.width();
  double kept_height = picture.height();
  if (options.crop) {
    const double aspect = static_cast<double>(width) / static_cast<double>(height);
    kept_width = std::min(kept_width, picture.height() * aspect);
    kept_height = std::min(kept_height, picture.width() / aspect);
  }
  const std::vector<Taps> across = TriangleTaps(picture.width(), kept_width, width);
  const std::vector<Taps> down = TriangleTaps(picture.height(), kept_height, height);

  const int64_t y_stride = StrideOf(shape, axes.height);
  const int64_t x_stride = StrideOf(shape, axes.width);
  const int64_t channel_stride = axes.channels ? StrideOf(shape, *axes.channels) : 0;
  const std::span<float> values = tensor.mutable_values<float>();
  std::vector<Pixel> row(picture.width());
  for (int64_t y = 0; y < height; ++y) {
    for (int x = 0; x < picture.width(); ++x) {
      row[x] = Blend(down[y],
                     [&](int at) { return ToChannels(picture.At(x, at), channels, options.bgr); });
    }
    for (int64_t x = 0; x < width; ++x) {
      const Pixel pixel = Blend(across[x], [&](int at) { return row[at]; });
      for (int64_t c = 0; c < channels; ++c) {
        values[y * y_stride + x * x_stride + c * channel_stride] = pixel[c];
      }
    }
  }
  return tensor;
}

absl::StatusOr<OwnedTensor> NormalizePixels(const ConstTensor& pixels,
                                            const ImageOptions& options) {
  TENON_ASSIGN_OR_RETURN(const std::vector<Normalization> steps, NormalizationSteps(options));
  std::vector<double> values = ToDoubles(pixels);
  for (const auto& [mean, deviation] : steps) {
    int64_t stride = 1;
    for (const size_t given : {mean.size(), deviation.size()}) {
      if (given == 1) continue;
      TENON_ASSIGN_OR_RETURN(const ImageAxes axes, FindImageAxes(pixels.shape(), options));
      const int64_t channels = axes.channels ? pixels.shape()[*axes.channels] : 1;
      if (channels != given) {
        return Invalid("the normalisation is for ", given, " channels, but the input has ",
                       channels);
      }
      stride = StrideOf(pixels.shape(), *axes.channels);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t channel = i / stride;
      values[i] = (values[i] - mean[channel % mean.size()]) / deviation[channel % deviation.size()];
    }
  }
  return TensorOfDoubles(DataType::kFloat32, pixels.shape(), values);
}

}  // namespace tenon::cli
