#include "client/cli/files/expect.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "client/cli/console/console.h"
#include "client/cli/files/image.h"
#include "client/cli/files/numbers.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

namespace tenon::cli {
namespace {

// long double holds every 64-bit integer exactly.
long double ExactElement(const ConstTensor& tensor, int64_t index) {
  return VisitType(tensor.type(), [&]<typename T>(T) -> long double {
    const T value = tensor.values<T>()[index];
    if constexpr (std::is_same_v<T, Bool>) {
      return value ? 1 : 0;
    } else if constexpr (std::is_class_v<T>) {
      return static_cast<double>(value);
    } else {
      return value;
    }
  });
}

std::string PositionOf(int64_t index, TensorShape shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t size = shape[axis];
    shape[axis] = index % size;
    index /= size;
  }
  return ShapeToString(shape);
}

absl::StatusOr<OwnedTensor> ReadGolden(const Source& source, const TensorInfo& actual,
                                       const TextOptions& options) {
  TENON_ASSIGN_OR_RETURN(const OwnedTensor golden,
                         source.format == Format::kImage
                             ? ReadImage(source.bytes, actual.shape, {})
                             : ReadValues(source, {actual.shape, actual.type}, options));
  if (source.array && actual.quantization && IsFloat(golden.type())) {
    return Invalid("it holds real values, but the output is quantised; add --dequantize");
  }
  // A shape that cannot be matched is a mismatch, for Compare to report.
  return ConvertTensor(golden, {actual.shape, golden.type()}).value_or(golden);
}

}  // namespace

Comparison Compare(const ConstTensor& actual, const ConstTensor& golden,
                   const ExpectOptions& options) {
  if (actual.shape() != golden.shape()) {
    return {false, absl::StrCat("expected the shape ", ShapeToString(golden.shape()), ", but got ",
                                ShapeToString(actual.shape()))};
  }
  const bool is_float = IsFloat(actual.type());
  const double relative = options.relative_tolerance.value_or(is_float ? 1e-4 : 0);
  const double absolute = options.absolute_tolerance.value_or(is_float ? 1e-5 : 0);
  int64_t mismatches = 0;
  int64_t worst = -1;
  std::pair<bool, long double>
      worst_miss;  // Any element out of tolerance is worse than all within.
  for (int64_t i = 0; i < actual.num_elements(); ++i) {
    const long double got = ExactElement(actual, i);
    const long double wanted = ExactElement(golden, i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const bool finite = std::isfinite(got) && std::isfinite(wanted);
    const long double distance = finite ? std::abs(got - wanted) : INFINITY;
    const std::pair miss(!finite || distance > absolute + relative * std::abs(wanted), distance);
    mismatches += miss.first ? 1 : 0;
    if (miss > worst_miss) std::tie(worst, worst_miss) = std::pair(i, miss);
  }
  if (worst < 0) return {true, "matches exactly"};
  return {mismatches == 0,
          absl::StrFormat(
              "%s (rtol %g, atol %g); the worst is %s: expected %s, got %s, off by %.3Lg",
              mismatches == 0
                  ? "matches"
                  : absl::StrCat(mismatches, " of ", actual.num_elements(), " elements differ"),
              relative, absolute, PositionOf(worst, actual.shape()), FormatElement(golden, worst),
              FormatElement(actual, worst), worst_miss.second)};
}

absl::StatusOr<std::vector<std::optional<OwnedTensor>>> ReadGoldens(std::span<const Argument> files,
                                                                    const Side& side,
                                                                    const NamedTensors& outputs,
                                                                    const TextOptions& options) {
  TENON_ASSIGN_OR_RETURN(const auto sources, OpenSources(files, side));
  std::vector<std::optional<OwnedTensor>> goldens(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!sources[i]) continue;
    TENON_ASSIGN_OR_RETURN(goldens[i],
                           Within(ReadGolden(*sources[i], outputs[i].tensor.info(), options),
                                  sources[i]->name, ", for '", outputs[i].name, "'"));
  }
  return goldens;
}

}  // namespace tenon::cli
