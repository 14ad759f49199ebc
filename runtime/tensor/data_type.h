#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/strings/string_view.h"
#include "runtime/tensor/float16.h"

namespace tenon {

// A bool is one byte; any value but 0 is true. A quantised tensor has an integer type.
enum class DataType : uint8_t {
  kBool,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

inline constexpr std::array kAllDataTypes = {
    DataType::kBool,   DataType::kInt8,    DataType::kUint8,    DataType::kInt16,
    DataType::kUint16, DataType::kInt32,   DataType::kUint32,   DataType::kInt64,
    DataType::kUint64, DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32,
    DataType::kFloat64};

// One element of a bool tensor. C++'s own bool may hold only 0 or 1, and a request need not.
struct Bool {
  Bool() = default;
  explicit Bool(bool value) : byte(value ? 1 : 0) {}
  explicit operator bool() const { return byte != 0; }
  uint8_t byte = 0;
};

// Calls `visit` with a zero of the type's C++ element, and returns what it returns.
template <typename Visitor>
constexpr auto VisitType(DataType type, const Visitor& visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ by type.
  // clang-format off
  switch (type) {
    case DataType::kBool: return visit(Bool{});
    case DataType::kInt8: return visit(int8_t{});
    case DataType::kUint8: return visit(uint8_t{});
    case DataType::kInt16: return visit(int16_t{});
    case DataType::kUint16: return visit(uint16_t{});
    case DataType::kInt32: return visit(int32_t{});
    case DataType::kUint32: return visit(uint32_t{});
    case DataType::kInt64: return visit(int64_t{});
    case DataType::kUint64: return visit(uint64_t{});
    case DataType::kFloat16: return visit(Float16{});
    case DataType::kBFloat16: return visit(BFloat16{});
    case DataType::kFloat32: return visit(float{});
    case DataType::kFloat64: break;
  }
  // clang-format on
  // NOLINTEND(bugprone-branch-clone)
  return visit(double{});
}

template <typename T>
consteval DataType DataTypeOf() {
  for (const DataType type : kAllDataTypes) {
    if (VisitType(type, []<typename U>(U) { return std::is_same_v<U, T>; })) return type;
  }
  std::unreachable();  // Fails to compile for any other T.
}

constexpr size_t SizeOf(DataType type) {
  return VisitType(type, [](auto element) { return sizeof(element); });
}
constexpr bool IsFloat(DataType type) { return type >= DataType::kFloat16; }
constexpr bool IsInteger(DataType type) { return type != DataType::kBool && !IsFloat(type); }
constexpr bool IsUnsigned(DataType type) {
  return VisitType(type, []<typename T>(T) { return std::is_unsigned_v<T>; });
}

// NumPy's names: "bool", "uint8", "float32"; and "bfloat16".
absl::string_view DataTypeName(DataType type);
std::optional<DataType> ParseDataType(absl::string_view name);

}  // namespace tenon
