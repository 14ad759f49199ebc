#include "client/cli/files/read_input.h"

#include <cmath>

#include "client/cli/console/console.h"
#include "client/cli/files/image.h"
#include "client/cli/files/quantize.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/elements.h"

namespace tenon::cli {
namespace {

constexpr char kAskForNormalization[] =
    "say how the model wants its pixels, with --normalize imagenet, 0..1, -1..1 or 0..255, or with "
    "--mean and --std";

absl::StatusOr<OwnedTensor> InShapeOf(const OwnedTensor& tensor, const TensorInfo& declared) {
  return ConvertTensor(tensor, {declared.shape, tensor.type()});
}

// Real values in the input's own type.
absl::StatusOr<OwnedTensor> FromReal(const OwnedTensor& real, const Source& source,
                                     const TensorInfo& declared) {
  if (!declared.quantization) return ConvertTensor(real, declared);
  int64_t clamped = 0;
  TENON_ASSIGN_OR_RETURN(const OwnedTensor shaped, InShapeOf(real, declared));
  absl::StatusOr<OwnedTensor> codes = Quantize(shaped, declared, clamped);
  if (clamped > 0) {
    Note(source.name, ": clamped ", clamped, " of ", real.num_elements(),
         " values to the range that the input can hold");
  }
  return codes;
}

absl::StatusOr<OwnedTensor> FromPixels(const OwnedTensor& pixels, const Source& source,
                                       const TensorInfo& declared, const ImageOptions& options) {
  const bool takes_reals = IsFloat(declared.type) || declared.quantization;
  if (options.normalizes() && takes_reals) {
    TENON_ASSIGN_OR_RETURN(const OwnedTensor real, NormalizePixels(pixels, options));
    return FromReal(real, source, declared);
  }
  if (declared.type != DataType::kUint8 && takes_reals) {
    return Invalid("the input is ", declared.ToString(),
                   ", not plain pixels: ", kAskForNormalization);
  }
  if (declared.type != DataType::kUint8 || options.normalizes()) {
    return Invalid("the input is ", declared.ToString(), ", which cannot hold normalised pixels");
  }
  std::vector<double> rounded = ToDoubles(pixels);
  for (double& value : rounded) value = std::nearbyint(value);
  return TensorOfDoubles(DataType::kUint8, pixels.shape(), rounded);
}

}  // namespace

absl::StatusOr<OwnedTensor> ReadInput(const Source& source, const BindingInfo& input,
                                      const InputOptions& options) {
  TensorInfo declared = input.info;
  if (source.format == Format::kImage) {
    TENON_ASSIGN_OR_RETURN(const OwnedTensor pixels,
                           ReadImage(source.bytes, declared.shape, options.image));
    return FromPixels(pixels, source, declared, options.image);
  }

  const bool quantizes = options.quantize && declared.quantization;
  const TensorInfo stored = quantizes ? TensorInfo{declared.shape, DataType::kFloat32} : declared;
  TENON_ASSIGN_OR_RETURN(const OwnedTensor values, ReadValues(source, stored, options.text));
  if (!input.has_rank) declared.shape = values.shape();

  const bool holds_pixels = source.array && values.type() == DataType::kUint8;
  if (holds_pixels && options.image.normalizes()) {
    TENON_ASSIGN_OR_RETURN(const OwnedTensor pixels, InShapeOf(values, declared));
    return FromPixels(pixels, source, declared, options.image);
  }
  if (options.image.normalizes()) {
    Note(source.name, ": not normalised, as it is neither an image nor a uint8 array");
  }
  if (quantizes) return FromReal(values, source, declared);
  if (declared.quantization && source.format == Format::kText) {
    Note(source.name, ": read as quantised codes; for real values, add --quantize");
  }

  absl::StatusOr<OwnedTensor> converted = ConvertTensor(values, declared);
  if (converted.ok() || values.type() == declared.type) return converted;
  const absl::string_view cause = converted.status().message();
  if (holds_pixels) return Invalid(cause, "\nif they are pixels, ", kAskForNormalization);
  if (declared.quantization) return Invalid(cause, "\nif they are real values, add --quantize");
  return converted;
}

}  // namespace tenon::cli
