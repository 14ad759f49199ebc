#include "client/cli/files/shapes.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/console/console.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

int64_t ProductOfFixed(TensorShape shape) {
  std::ranges::replace(shape, kDynamic, 1);
  return ByteSize(DataType::kUint8, shape).value_or(0);
}

// Whether a row of `columns` values is all of some innermost axes.
bool RowsLineUp(const TensorShape& shape, int64_t columns) {
  int64_t row = 1;
  for (size_t axis = shape.size(); row < columns && axis-- > 1;) row *= shape[axis];
  return row == columns;
}

}  // namespace

absl::StatusOr<TensorShape> ParseShape(absl::string_view text) {
  TensorShape shape;
  for (const absl::string_view part :
       absl::StrSplit(text, absl::ByAnyChar(",x []()"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(part, &shape.emplace_back())) {
      return Invalid("'", text, "' is not a shape such as 1,3,224,224");
    }
  }
  TENON_RETURN_IF_ERROR(ByteSize(DataType::kUint8, shape).status());
  return shape;
}

std::optional<TensorShape> ShapeForValues(const TensorShape& declared, int64_t count,
                                          int64_t columns) {
  TensorShape shape = declared;
  int64_t open = std::ranges::count(shape, kDynamic);
  if (open == 0) return count == ProductOfFixed(shape) ? std::optional(shape) : std::nullopt;
  if (open == 2 && shape.front() == kDynamic) {
    // A column could be a batch of single values as well as one sequence.
    if (shape.back() == kDynamic && (columns == 0 || (columns == 1 && count > 1))) {
      return std::nullopt;
    }
    if (shape.size() == 2) return TensorShape{count / columns, columns};
    shape.front() = 1;
    --open;
  }
  const int64_t step = ProductOfFixed(shape);
  if (open > 1 || step == 0 || count % step != 0) return std::nullopt;
  std::ranges::replace(shape, kDynamic, count / step);
  // With no count to check against, the rows are the only sign of a value too few or too many.
  if (columns == count || RowsLineUp(shape, columns)) return shape;
  return std::nullopt;
}

std::string DescribeValuesWanted(const TensorInfo& declared) {
  const int64_t open = std::ranges::count(declared.shape, kDynamic);
  const int64_t step = ProductOfFixed(declared.shape);
  if (open == 0) return absl::StrCat(declared.ToString(), " takes ", Counted(step, "value"));
  if (open > 1 || step == 1) return absl::StrCat(declared.ToString(), " needs a --shape for them");
  return absl::StrCat(declared.ToString(), " takes whole rows of ", step, " values, or a --shape");
}

}  // namespace tenon::cli
