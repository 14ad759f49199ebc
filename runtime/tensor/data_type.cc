#include "runtime/tensor/data_type.h"

namespace tenon {

absl::string_view DataTypeName(DataType type) {
  constexpr std::array kNames = {"bool",     "int8",    "uint8",  "int16",  "uint16",
                                 "int32",    "uint32",  "int64",  "uint64", "float16",
                                 "bfloat16", "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

std::optional<DataType> ParseDataType(absl::string_view name) {
  for (const DataType type : kAllDataTypes) {
    if (DataTypeName(type) == name) return type;
  }
  return std::nullopt;
}

}  // namespace tenon
