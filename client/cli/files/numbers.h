// Single elements to and from text, exactly.
#pragma once

#include <optional>
#include <string>

#include "runtime/tensor/tensor.h"

namespace tenon::cli {

// Decimal numbers, nan and inf, and true and false as 1 and 0.
std::optional<double> ParseNumber(absl::string_view text);

// Sets element `index`. Fails if `text` is no number, or the tensor's type cannot hold it.
absl::Status ParseElement(absl::string_view text, const Tensor& tensor, int64_t index);

// The shortest text that ParseElement reads back to the same value.
std::string FormatElement(const ConstTensor& tensor, int64_t index);

// A piece of the user's text, in quotes, cut short if it is long.
std::string Quoted(absl::string_view text);

}  // namespace tenon::cli
