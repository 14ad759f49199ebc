#include "client/cli/files/numbers.h"

#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

template <typename T>
std::optional<T> ToElement(absl::string_view text, double number) {
  if constexpr (std::is_same_v<T, Bool>) {
    if (number == 0 || number == 1) return Bool(number == 1);
  } else if constexpr (std::is_integral_v<T>) {
    T whole = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), whole);
    if (error == std::errc() && end == text.data() + text.size()) return whole;
    // numpy.savetxt writes 3 as 3.000000000000000000e+00.
    if (number == std::trunc(number) && std::abs(number) < 0x1p53 &&
        std::in_range<T>(static_cast<int64_t>(number))) {
      return static_cast<T>(number);
    }
  } else {
    auto value = static_cast<T>(number);
    // Going through a double would round twice.
    if constexpr (std::is_same_v<T, float>) {
      if (float direct = 0; absl::SimpleAtof(text, &direct)) value = direct;
    }
    const bool says_infinity = text.find_first_of("iI") != absl::string_view::npos;
    if (!std::isinf(static_cast<double>(value)) || says_infinity) return value;
  }
  return std::nullopt;
}

template <typename T>
std::string ElementToText(T value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return value ? "1" : "0";
  } else if constexpr (std::is_class_v<T>) {
    return ElementToText(static_cast<float>(static_cast<double>(value)));
  } else {
    char text[32];
    return {text, std::to_chars(std::begin(text), std::end(text), value).ptr};
  }
}

}  // namespace

std::optional<double> ParseNumber(absl::string_view text) {
  if (text.find_first_of("xX") != absl::string_view::npos) return std::nullopt;
  if (double number = 0; absl::SimpleAtod(text, &number)) return number;
  if (absl::EqualsIgnoreCase(text, "true")) return 1;
  if (absl::EqualsIgnoreCase(text, "false")) return 0;
  return std::nullopt;
}

absl::Status ParseElement(absl::string_view text, const Tensor& tensor, int64_t index) {
  const std::optional<double> number = ParseNumber(text);
  if (!number) return Invalid(Quoted(text), " is not a number");
  const bool stored = VisitType(tensor.type(), [&]<typename T>(T) {
    const std::optional<T> element = ToElement<T>(text, *number);
    if (element) tensor.mutable_values<T>()[index] = *element;
    return element.has_value();
  });
  if (stored) return absl::OkStatus();
  return Invalid(Quoted(text), " does not fit in ", DataTypeName(tensor.type()),
                 tensor.info().quantization ? "; for real values, add --quantize" : "");
}

std::string FormatElement(const ConstTensor& tensor, int64_t index) {
  return VisitType(tensor.type(),
                   [&]<typename T>(T) { return ElementToText(tensor.values<T>()[index]); });
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = 40;
  return absl::StrCat("'", text.substr(0, kLongest), text.size() > kLongest ? "...'" : "'");
}

}  // namespace tenon::cli
