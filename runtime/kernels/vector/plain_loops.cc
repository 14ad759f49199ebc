#include "runtime/kernels/vector/plain_loops.h"

#include <bit>
#include <cstring>
#include <functional>

#include "runtime/tensor/element_conversion.h"

namespace tenon {
namespace {

// Calls `visit` with a zero of the unsigned type of 1, 2, 4 or 8 bytes.
template <typename Visitor>
auto VisitUnsigned(size_t size, const Visitor& visit) {
  if (size == 1) return visit(uint8_t{});
  if (size == 2) return visit(uint16_t{});
  if (size == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

template <typename To, typename From>
void ConvertRow(const void* source, void* target, int64_t n) {
  const From* __restrict x = static_cast<const From*>(source);
  To* __restrict y = static_cast<To*>(target);
  for (int64_t i = 0; i < n; ++i) {
    if constexpr (std::is_same_v<From, Bool>) {
      y[i] = ConvertElement<To>(std::min<uint8_t>(x[i].byte, 1));  // A form that GCC vectorises.
    } else {
      y[i] = ConvertElement<To>(x[i]);
    }
  }
}

// Whole models' weights come this way.
template <>
void ConvertRow<float, Float16>(const void* source, void* target, int64_t n) {
  const auto* __restrict x = static_cast<const uint16_t*>(source);
  auto* __restrict y = static_cast<float*>(target);
  for (int64_t i = 0; i < n; ++i) {
    const uint32_t magnitude = (x[i] & 0x7FFFU) << 13;
    const auto bits = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
    const uint32_t not_finite = magnitude >= 0x7C00U << 13 ? 0x7F800000U : 0;
    y[i] = std::bit_cast<float>(bits | not_finite | (x[i] & 0x8000U) << 16);
  }
}

// Converts directly if one of the types is Hub.
template <typename Hub>
bool ConvertWithHub(DataType from, const void* x, DataType to, void* y, int64_t n) {
  if (from == DataTypeOf<Hub>()) {
    VisitType(to, []<typename T>(T) { return &ConvertRow<T, Hub>; })(x, y, n);
  } else if (to == DataTypeOf<Hub>()) {
    VisitType(from, []<typename T>(T) { return &ConvertRow<Hub, T>; })(x, y, n);
  } else {
    return false;
  }
  return true;
}

template <typename T, typename Function, bool kSwapped = false>
void CombineRows(const void* const* inputs, void* target, int64_t n) {
  using Result =
      std::conditional_t<std::is_same_v<std::invoke_result_t<Function, T, T>, bool>, uint8_t, T>;
  const T* __restrict a = static_cast<const T*>(inputs[kSwapped ? 1 : 0]);
  const T* __restrict b = static_cast<const T*>(inputs[kSwapped ? 0 : 1]);
  Result* __restrict y = static_cast<Result*>(target);
  for (int64_t i = 0; i < n; ++i) y[i] = static_cast<Result>(Function()(a[i], b[i]));
}

template <typename T>
RowLoop FindOrdering(BinaryKind kind) {
  // clang-format off
  switch (kind) {
    case BinaryKind::kEqual: return CombineRows<T, std::equal_to<>>;
    case BinaryKind::kNotEqual: return CombineRows<T, std::not_equal_to<>>;
    case BinaryKind::kLess: return CombineRows<T, std::less<>>;
    case BinaryKind::kLessEqual: return CombineRows<T, std::less_equal<>>;
    case BinaryKind::kGreater: return CombineRows<T, std::less<>, true>;
    case BinaryKind::kGreaterEqual: return CombineRows<T, std::less_equal<>, true>;
    default: return nullptr;
  }
  // clang-format on
}

constexpr auto kLesser = [](auto a, auto b) { return std::min(a, b); };
constexpr auto kGreater = [](auto a, auto b) { return std::max(a, b); };
constexpr auto kBothOfTwo = [](uint8_t a, uint8_t b) { return std::min(a, b) != 0; };
constexpr auto kAnyOfTwo = [](uint8_t a, uint8_t b) { return (a | b) != 0; };
constexpr auto kOneOfTwo = [](uint8_t a, uint8_t b) { return (a == 0) != (b == 0); };

template <typename T>
RowLoop FindIntegerBinary(BinaryKind kind) {
  using Bits = std::make_unsigned_t<T>;  // Wraps around.
  // clang-format off
  switch (kind) {
    case BinaryKind::kAdd: return CombineRows<Bits, std::plus<>>;
    case BinaryKind::kSub: return CombineRows<Bits, std::minus<>>;
    case BinaryKind::kMul: return CombineRows<Bits, std::multiplies<>>;
    case BinaryKind::kMin: return CombineRows<T, decltype(kLesser)>;
    case BinaryKind::kMax: return CombineRows<T, decltype(kGreater)>;
    default: return FindOrdering<T>(kind);
  }
  // clang-format on
}

RowLoop FindLogicalBinary(BinaryKind kind) {
  if (kind == BinaryKind::kAnd) return CombineRows<uint8_t, decltype(kBothOfTwo)>;
  if (kind == BinaryKind::kOr) return CombineRows<uint8_t, decltype(kAnyOfTwo)>;
  if (kind == BinaryKind::kXor) return CombineRows<uint8_t, decltype(kOneOfTwo)>;
  return nullptr;
}

// Elements are moved with memcpy, as they may be of any type of their size.
template <typename T>
T ReadBits(const void* x, int64_t index) {
  T bits;
  std::memcpy(&bits, static_cast<const T*>(x) + index, sizeof(T));
  return bits;
}

template <typename T>
void WriteBits(T bits, void* y, int64_t index) {
  std::memcpy(static_cast<T*>(y) + index, &bits, sizeof(T));
}

template <typename T>
void SelectRows(const void* const* inputs, void* __restrict y, int64_t n) {
  const auto* condition = static_cast<const uint8_t*>(inputs[0]);
  const void* a = inputs[1];
  const void* b = inputs[2];
  for (int64_t i = 0; i < n; ++i) {
    const T mask = condition[i] != 0 ? ~T{0} : 0;
    WriteBits<T>((ReadBits<T>(a, i) & mask) | (ReadBits<T>(b, i) & ~mask), y, i);
  }
}

template <typename Index>
void GatherElementsOfSize(const void* table, size_t size, const Index* indices, int64_t n,
                          void* y) {
  VisitUnsigned(size, [=]<typename T>(T) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < n; ++i) WriteBits(ReadBits<T>(table, indices[i]), y, i);
  });
}

}  // namespace

void ConvertElements(DataType from, const void* x, DataType to, void* y, int64_t n) {
  if (ConvertWithHub<float>(from, x, to, y, n) || ConvertWithHub<int64_t>(from, x, to, y, n) ||
      ConvertWithHub<double>(from, x, to, y, n)) {
    return;
  }
  const auto keep = [](const auto& /*blocks*/) {};
  if (IsFloat(from) || IsFloat(to)) {
    MapWidened<double>({&from, 1}, &x, to, y, n, keep);
  } else {
    MapWidened<int64_t>({&from, 1}, &x, to, y, n, keep);
  }
}

RowLoop FindPlainBinary(BinaryKind kind, DataType type) {
  // clang-format off
  switch (type) {
    case DataType::kBool: return FindLogicalBinary(kind);
    case DataType::kInt8: return FindIntegerBinary<int8_t>(kind);
    case DataType::kUint8: return FindIntegerBinary<uint8_t>(kind);
    case DataType::kInt32: return FindIntegerBinary<int32_t>(kind);
    case DataType::kInt64: return FindIntegerBinary<int64_t>(kind);
    case DataType::kFloat32: return FindOrdering<float>(kind);
    default: return nullptr;
  }
  // clang-format on
}

RowLoop FindSelect(size_t size) {
  return VisitUnsigned(size, []<typename T>(T) -> RowLoop { return SelectRows<T>; });
}

void LookUpElements(const void* x, size_t index_size, const void* table, size_t size, void* y,
                    int64_t n) {
  if (index_size == 1) {
    GatherElementsOfSize(table, size, static_cast<const uint8_t*>(x), n, y);
  } else {
    GatherElementsOfSize(table, size, static_cast<const uint16_t*>(x), n, y);
  }
}

void GatherBlocks(const void* x, std::span<const int64_t> sources, size_t size, void* y) {
  // A block of 8 bytes may be made of smaller elements, and so not be aligned as a whole.
  const auto address_bits = reinterpret_cast<uintptr_t>(x) | reinterpret_cast<uintptr_t>(y);
  if (size <= 8 && std::has_single_bit(size) && address_bits % size == 0) {
    return GatherElementsOfSize(x, size, sources.data(), std::ssize(sources), y);
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    std::memcpy(static_cast<std::byte*>(y) + i * size,
                static_cast<const std::byte*>(x) + sources[i] * size, size);
  }
}

void RepeatElements(const void* x, size_t size, int64_t n, int64_t times, void* y) {
  VisitUnsigned(size, [=]<typename T>(T) {
    for (int64_t i = 0; i < n; ++i) {
      const T bits = ReadBits<T>(x, i);
#pragma GCC unroll 4
      for (int64_t copy = 0; copy < times; ++copy) WriteBits(bits, y, i * times + copy);
    }
  });
}

}  // namespace tenon
