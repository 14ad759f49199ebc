// Operators that read an image between its pixels.
#include <algorithm>

#include "runtime/import/onnx/operators.h"
#include "runtime/ops/grid_sample.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/roi_align.h"

namespace tenon::onnx {
namespace {

ResizeMode ReadInterpolation(NodeContext& n, const char* fallback) {
  return n.Choice<ResizeMode>("mode", fallback,
                              {{"nearest", ResizeMode::kNearest},
                               {"linear", ResizeMode::kLinear},
                               {"bilinear", ResizeMode::kLinear},
                               {"cubic", ResizeMode::kCubic},
                               {"bicubic", ResizeMode::kCubic}});
}

// Upsample, and Resize before opset 11.
ValueIds LowerUpsample(NodeContext& n) {
  Resize resize = {.mode = ReadInterpolation(n, "nearest"),
                   .coordinates = ResizeCoordinates::kAsymmetric,
                   .rounding = ResizeRounding::kFloor};
  const auto listed = n.Optional<std::vector<float>>("scales");
  const ValueId scales = listed ? n.FloatList(*listed) : n.Input(1);
  const auto known = n.fact(scales).Doubles();
  if (resize.mode != ResizeMode::kNearest ||
      (known && std::ranges::all_of(*known, [](double scale) { return scale >= 1; }))) {
    return {n.Add(resize, {n.Input(0), kNoValue, scales})};
  }
  // ONNX Runtime rounds down along the axes that grow, and up along those that shrink.
  Resize shrink = resize;
  shrink.rounding = ResizeRounding::kCeil;
  const ValueId one = n.Like(scales, 1);
  const ValueId shrunk =
      n.Add(shrink, {n.Input(0), kNoValue, n.Apply(BinaryKind::kMin, scales, one)});
  return {n.Add(resize, {shrunk, kNoValue, n.Apply(BinaryKind::kMax, scales, one)})};
}

ValueIds LowerResize(NodeContext& n) {
  if (n.opset() < 11) return LowerUpsample(n);
  const Resize resize = {
      .mode = ReadInterpolation(n, "nearest"),
      .coordinates = n.Choice<ResizeCoordinates>(
          "coordinate_transformation_mode",
          {{"half_pixel", ResizeCoordinates::kHalfPixel},
           {"half_pixel_symmetric", ResizeCoordinates::kHalfPixelSymmetric},
           {"pytorch_half_pixel", ResizeCoordinates::kPytorchHalfPixel},
           {"align_corners", ResizeCoordinates::kAlignCorners},
           {"asymmetric", ResizeCoordinates::kAsymmetric},
           {"tf_half_pixel_for_nn", ResizeCoordinates::kTfHalfPixelForNearest},
           {"tf_crop_and_resize", ResizeCoordinates::kTfCropAndResize}}),
      .rounding = n.Choice<ResizeRounding>("nearest_mode",
                                           {{"round_prefer_floor", ResizeRounding::kPreferFloor},
                                            {"round_prefer_ceil", ResizeRounding::kPreferCeil},
                                            {"floor", ResizeRounding::kFloor},
                                            {"ceil", ResizeRounding::kCeil}}),
      .aspect = n.Choice<ResizeAspect>("keep_aspect_ratio_policy",
                                       {{"stretch", ResizeAspect::kStretch},
                                        {"not_larger", ResizeAspect::kNotLarger},
                                        {"not_smaller", ResizeAspect::kNotSmaller}}),
      .axes = n.Ints("axes"),
      .cubic_coefficient = n.Float("cubic_coeff_a", -0.75F),
      .extrapolation_value = n.Float("extrapolation_value", 0),
      .exclude_outside = n.Flag("exclude_outside"),
      .antialias = n.Flag("antialias")};
  const bool crops = resize.coordinates == ResizeCoordinates::kTfCropAndResize;
  const ValueId sizes = n.NonEmptyInput(3);
  // Beside sizes, the scales can only be an empty placeholder.
  const bool scaled = sizes == kNoValue || n.fact(n.OptionalInput(2)).is_concrete();
  return {n.Add(resize, {n.Input(0), crops ? n.NonEmptyInput(1) : kNoValue,
                         scaled ? n.NonEmptyInput(2) : kNoValue, sizes})};
}

// The one type in which an image is sampled at these positions.
DataType SamplingType(NodeContext& n, ValueId x, ValueId positions) {
  const bool narrow = IsFloat(n.type(x)) && n.type(x) != DataType::kFloat64 &&
                      n.type(positions) != DataType::kFloat64;
  return narrow ? DataType::kFloat32 : DataType::kFloat64;
}

// Applies a channels-last operator to inputs 0 and 1, an image and positions in it, and to `more`.
ValueIds SampleImage(NodeContext& n, OpPtr op, int rank, ValueId more = kNoValue) {
  const ValueId x = n.Input(0);
  const DataType type = SamplingType(n, x, n.Input(1));
  ValueIds inputs = {n.ChannelsLast(n.Converted(x, type), rank), n.Converted(n.Input(1), type)};
  if (more != kNoValue) inputs.push_back(more);
  const ValueId y = n.builder().AddOp(std::move(op), inputs, 1)[0];
  return {n.Converted(n.ChannelsFirst(y, rank), n.type(x))};
}

ValueIds LowerGridSample(NodeContext& n) {
  const GridSample sample = {
      .mode = ReadInterpolation(n, "linear"),
      .padding = n.Choice<GridPadding>("padding_mode", {{"zeros", GridPadding::kZeros},
                                                        {"border", GridPadding::kBorder},
                                                        {"reflection", GridPadding::kReflection}}),
      .align_corners = n.Flag("align_corners")};
  return SampleImage(n, MakeOp(sample), n.Rank(n.Input(n.fact(n.Input(0)).has_rank ? 0 : 1)));
}

ValueIds LowerRoiAlign(NodeContext& n) {
  const RoiAlign align = {
      .height = n.Int("output_height", 1),
      .width = n.Int("output_width", 1),
      .samples = n.Int("sampling_ratio", 0),
      .scale = n.Float("spatial_scale", 1),
      .half_pixel = n.Choice<bool>("coordinate_transformation_mode",
                                   n.opset() < 16 ? "output_half_pixel" : "half_pixel",
                                   {{"half_pixel", true}, {"output_half_pixel", false}}),
      .take_max = n.Choice<bool>("mode", {{"avg", false}, {"max", true}})};
  return SampleImage(n, MakeOp(align), 4, n.Converted(n.Input(2), DataType::kInt64));
}

}  // namespace

OperatorTable SamplingOperators() {
  return {
      {"GridSample", LowerGridSample},
      {"Resize", LowerResize},
      {"RoiAlign", LowerRoiAlign},
      {"Upsample", LowerUpsample},
  };
}

}  // namespace tenon::onnx
