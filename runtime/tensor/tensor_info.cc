#include "runtime/tensor/tensor_info.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/base/status.h"

namespace tenon {

std::string ShapeToString(std::span<const int64_t> shape) {
  const auto append = [](std::string* text, int64_t size) {
    absl::StrAppend(text, size == kDynamic ? "?" : absl::StrCat(size));
  };
  return absl::StrCat("[", absl::StrJoin(shape, ",", append), "]");
}

int64_t NumElements(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

absl::StatusOr<size_t> ByteSize(DataType type, std::span<const int64_t> shape) {
  // More than any machine holds, and far enough from overflow that sizes can be added and padded.
  constexpr int64_t kMaxBytes = int64_t{1} << 48;
  if (shape.size() > kMaxRank) {
    return Invalid("a tensor has ", shape.size(), " dimensions; the limit is ", kMaxRank);
  }
  auto bytes = static_cast<int64_t>(SizeOf(type));
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0)
      return Invalid("shape [", absl::StrJoin(shape, ","), "] has a negative dimension");
    empty = empty || size == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMaxBytes) {
      return Invalid("shape ", ShapeToString(shape), " is too large");
    }
  }
  return empty ? 0 : bytes;
}

bool ShapeFits(std::span<const int64_t> declared, std::span<const int64_t> actual) {
  return std::ranges::equal(declared, actual, [](int64_t wanted, int64_t size) {
    return wanted == kDynamic || wanted == size;
  });
}

bool TensorInfo::is_dynamic() const { return std::ranges::contains(shape, kDynamic); }

std::string TensorInfo::ToString() const {
  return absl::StrCat(DataTypeName(type), " ", ShapeToString(shape));
}

}  // namespace tenon
