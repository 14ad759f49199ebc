// Elementwise loops in plain C++, which the compiler vectorises: casts, comparisons, selection and
// integer arithmetic. They serve masks and ids, which are small beside a network's activations.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/kernels/vector/kinds.h"
#include "runtime/tensor/data_type.h"

namespace tenon {

using RowLoop = void (*)(const void* const* inputs, void* y, int64_t n);

// By the rules of runtime/tensor/elements.h.
void ConvertElements(DataType from, const void* x, DataType to, void* y, int64_t n);

// Null if the pair is too rare to have a loop of its own.
RowLoop FindPlainBinary(BinaryKind kind, DataType type);

// (condition, a, b), for elements of this size.
RowLoop FindSelect(size_t size);

// y[i] = table[x[i]], for unsigned indices of 1 or 2 bytes.
void LookUpElements(const void* x, size_t index_size, const void* table, size_t size, void* y,
                    int64_t n);

// y[i] = x[sources[i]], for blocks of any size.
void GatherBlocks(const void* x, std::span<const int64_t> sources, size_t size, void* y);

// Writes each of the `n` elements of x `times` times.
void RepeatElements(const void* x, size_t size, int64_t n, int64_t times, void* y);

// Any function of up to three inputs of any types. Block by block they become Wide, which is double
// or int64_t, and `apply(blocks)` leaves its results in the first.
template <typename Wide, typename Function>
void MapWidened(std::span<const DataType> types, const void* const* inputs, DataType result_type,
                void* y, int64_t n, const Function& apply) {
  constexpr int64_t kBlock = 256;
  Wide values[3][kBlock];
  for (int64_t first = 0; first < n; first += kBlock) {
    const int64_t count = std::min(kBlock, n - first);
    std::array<std::span<Wide>, 3> blocks;
    for (size_t i = 0; i < types.size(); ++i) {
      ConvertElements(types[i], static_cast<const std::byte*>(inputs[i]) + first * SizeOf(types[i]),
                      DataTypeOf<Wide>(), values[i], count);
      blocks[i] = std::span(values[i], count);
    }
    apply(blocks);
    ConvertElements(DataTypeOf<Wide>(), values[0], result_type,
                    static_cast<std::byte*>(y) + first * SizeOf(result_type), count);
  }
}

}  // namespace tenon
