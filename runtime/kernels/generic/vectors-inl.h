// The vocabulary of the tiles in this folder, which are written once and compiled for each
// instruction set. They expect tiles.h to have been included, and take two kinds of parameter.
//
// A `Simd` has vector types, as in FourLanes, and:
//   Least(x, bound)         Greatest(x, bound), which give the bound for NaN
//   Fma(sum, a, b)          Clamp(x, low, high), which passes NaN
//   Round(x)                to the nearest, for |x| < 2^22
//   Scale(sums, factors)    rounded; see TileSet::fixed_point
//   Narrower(range)(a, b, c, d)   the four vectors' int8 codes, in order
//   kHasEasyNarrower        whether it has NarrowEasily(a, b, c, d), for easy codes
//   StoreFirst(vector, count, to)   the first `count` elements, or all if there are fewer
//   kHasMasks               whether that is as fast as a whole store
//   Totals(a, b, c, d)      the four vectors' totals
//   Widen(bytes, to)        stores 16 int8 as int16
//
// A `Lanes` extends a Simd with one way to multiply:
//   Vector                  Floats or Words
//   kGroup, kInputBytes, kWeightBytes, kInputShift   as in MatrixTiles
//   Arrange(inputs)         readies loaded lanes for MulAdd
//   Broadcast(from)         one lane in all
//   LoadWeights(from)       ready for MulAdd
//   MulAdd(sum, inputs, weights)
//   kByLane                 whether it has MulAddLane<i>(sum, inputs, weights), for 4 lanes
#pragma once

#define TENON_INLINE inline __attribute__((always_inline))
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define TENON_UNROLL _Pragma("GCC unroll 32")

namespace tenon {
namespace {

using Bytes16 = int8_t __attribute__((vector_size(16)));
using Shorts8 = int16_t __attribute__((vector_size(16)));
using Longs2 = uint64_t __attribute__((vector_size(16)));
using Floats4 = float __attribute__((vector_size(16)));
using Ints4 = int32_t __attribute__((vector_size(16)));
using Words4 = uint32_t __attribute__((vector_size(16)));

inline constexpr int kLaneBytes = 4;
template <typename V>
inline constexpr int kLanesOf = sizeof(V) / kLaneBytes;
template <typename Lanes>
inline constexpr bool kSumsFloats = std::is_same_v<typename Lanes::Vector, typename Lanes::Floats>;

// std::min is built for another target, so it is inlined too late to keep its operands in
// registers.
TENON_INLINE int64_t Lesser(int64_t a, int64_t b) { return a < b ? a : b; }

template <typename To, typename From>
TENON_INLINE To As(From from) {
  return __builtin_bit_cast(To, from);
}

template <typename V>
TENON_INLINE V Load(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof(V));
  return vector;
}

template <typename V>
TENON_INLINE void Store(V vector, void* to) {
  std::memcpy(to, &vector, sizeof(V));
}

// Makes the compiler forget what it knows of an address or a step. It then loads again where it
// would copy a register, which takes a vector pipe, and keeps no table of multiples on the stack.
template <typename T>
TENON_INLINE T Afresh(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// For instruction sets that cannot store a part of a vector.
struct WithoutMasks {
  static constexpr bool kHasMasks = false;
  template <typename V>
  static TENON_INLINE void StoreFirst(V vector, int64_t count, void* to) {
    const int64_t bytes = count * static_cast<int64_t>(sizeof(vector[0]));
    if (bytes >= static_cast<int64_t>(sizeof(V))) return Store(vector, to);
    std::byte copy[sizeof(V)];
    Store(vector, copy);
    CopyTileRows(copy, 0, static_cast<std::byte*>(to), 0, 1, bytes);
  }
};

struct FourLanes : WithoutMasks {
  using Floats = Floats4;
  using Ints = Ints4;
  using Words = Words4;  // Unsigned, so that sums may wrap.
  using Bytes = Bytes16;
  // With as many elements as Words.
  using HalfShorts = int16_t __attribute__((vector_size(8)));
  using QuarterBytes = int8_t __attribute__((vector_size(4)));
};

template <int Index, typename V>
TENON_INLINE auto Half(V v) {
  if constexpr (sizeof(V) == 32) {
    constexpr int kAt = 4 * Index;
    return __builtin_shufflevector(v, v, kAt, kAt + 1, kAt + 2, kAt + 3);
  } else {
    constexpr int kAt = 8 * Index;
    return __builtin_shufflevector(v, v, kAt, kAt + 1, kAt + 2, kAt + 3, kAt + 4, kAt + 5, kAt + 6,
                                   kAt + 7);
  }
}

template <typename V, typename T>
TENON_INLINE V Splat(T value) {
  return value - V{};
}

template <typename V>
TENON_INLINE V LoadSplat(const void* from) {
  return Splat<V>(Load<std::remove_cvref_t<decltype(V{}[0])>>(from));
}

// 16 lanes, of which the first `count` are all ones and the others 0.
TENON_INLINE const int32_t* FirstLanesMask(int64_t count) {
  static constexpr int32_t kMasks[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                         -1, -1, -1, -1, -1, -1, -1, -1};
  return kMasks + 16 - count;
}

template <typename Simd, typename V>
TENON_INLINE V KeepFirst(V vector, int64_t count) {
  using Words = typename Simd::Words;
  return As<V>(As<Words>(vector) & Load<Words>(FirstLanesMask(count)));
}

// What most kinds of Lanes have in common.
template <typename Simd, typename V, int Group>
struct PlainLanes : Simd {
  using Vector = V;
  static constexpr int kGroup = Group;
  static constexpr int kInputBytes = kLaneBytes / Group;
  static constexpr int kWeightBytes = kInputBytes;
  static constexpr int kInputShift = 0;
  static constexpr bool kByLane = false;
  static TENON_INLINE V Arrange(V inputs) { return inputs; }
  static TENON_INLINE V Broadcast(const void* from) { return LoadSplat<V>(from); }
  static TENON_INLINE V LoadWeights(const std::byte* from) { return Load<V>(from); }
};

template <typename Simd>
struct FloatLanes : PlainLanes<Simd, typename Simd::Floats, 1> {
  using Floats = typename Simd::Floats;
  static TENON_INLINE Floats MulAdd(Floats sum, Floats inputs, Floats weights) {
    return Simd::Fma(sum, inputs, weights);
  }
};

}  // namespace
}  // namespace tenon
