#pragma once

#include <optional>

#include "runtime/tensor/tensor_info.h"

namespace tenon::cli {

// "1,3,224,224", "1x3x224x224" or "[1, 3]"; "[]" is a scalar.
absl::StatusOr<TensorShape> ParseShape(absl::string_view text);

// The one shape that `declared` allows for `count` values that came in rows of `columns`, if there
// is one. `columns` is `count` for a single row, and 0 for rows of different lengths.
std::optional<TensorShape> ShapeForValues(const TensorShape& declared, int64_t count,
                                          int64_t columns);

// What ShapeForValues accepts, in words: "float32 [2,3] takes 6 values".
std::string DescribeValuesWanted(const TensorInfo& declared);

}  // namespace tenon::cli
