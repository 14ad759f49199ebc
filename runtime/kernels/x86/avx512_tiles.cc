// Tiles for AVX-512 with VNNI. A vector is as wide as a panel, so tiles span several panels.

#include <immintrin.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")

#include "runtime/kernels/generic/tile_set-inl.h"
#include "runtime/kernels/x86/narrow-inl.h"

namespace tenon {
namespace {

struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Words = uint32_t __attribute__((vector_size(64)));
  using Bytes = int8_t __attribute__((vector_size(64)));
  using HalfShorts = int16_t __attribute__((vector_size(32)));
  using QuarterBytes = Bytes16;
  using Longs = long long __attribute__((vector_size(64)));  // What the intrinsics take.

  static constexpr bool kHasMasks = true;
  template <typename V>
  static TENON_INLINE void StoreFirst(V vector, int64_t count, void* to) {
    const uint64_t mask = _bzhi_u64(~0ULL, Lesser(count * sizeof(vector[0]), 64));
    if constexpr (sizeof(V) == 64) {
      _mm512_mask_storeu_epi8(to, mask, As<Longs>(vector));
    } else if constexpr (sizeof(V) == 32) {
      _mm256_mask_storeu_epi8(to, mask, reinterpret_cast<__m256i>(vector));
    } else {
      _mm_mask_storeu_epi8(to, mask, reinterpret_cast<__m128i>(vector));
    }
  }

  static TENON_INLINE Floats Fma(Floats sum, Floats a, Floats b) {
    return _mm512_fmadd_ps(a, b, sum);
  }
  static TENON_INLINE Floats Least(Floats x, Floats bound) { return _mm512_min_ps(x, bound); }
  static TENON_INLINE Floats Greatest(Floats x, Floats bound) { return _mm512_max_ps(x, bound); }
  static TENON_INLINE Floats Clamp(Floats x, Floats low, Floats high) {
    return Least(high, Greatest(low, x));
  }
  static TENON_INLINE Words Round(Floats x) { return As<Words>(_mm512_cvtps_epi32(x)); }
  static TENON_INLINE Words Scale(Words sums, Words factors) {
    return Round(_mm512_cvtepi32_ps(As<Longs>(sums)) * As<Floats>(factors));
  }

  // Transposes a vector as four by four lanes.
  static TENON_INLINE Longs Transposed(Longs lanes) {
    return _mm512_permutexvar_epi32(
        As<Longs>(Ints{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), lanes);
  }

  static constexpr bool kHasEasyNarrower = false;
  struct Narrower {
    TENON_INLINE explicit Narrower(const CodeRange& range)
        : zero(_mm512_set1_epi16(range.zero_point)),
          low(_mm512_set1_epi8(range.low)),
          high(_mm512_set1_epi8(range.high)) {}

    TENON_INLINE Longs Shorts(Words a, Words b) const {
      return _mm512_adds_epi16(_mm512_packs_epi32(As<Longs>(a), As<Longs>(b)), zero);
    }
    TENON_INLINE Words operator()(Words a, Words b, Words c, Words d) const {
      const Longs codes = _mm512_packs_epi16(Shorts(a, b), Shorts(c, d));
      return As<Words>(Transposed(_mm512_min_epi8(_mm512_max_epi8(codes, low), high)));
    }

    Longs zero, low, high;
  };

  template <typename V>
  static TENON_INLINE V AddNeighbours(V a, V b) {
    return __builtin_shufflevector(a, b, 0, 2, 16, 18, 4, 6, 20, 22, 8, 10, 24, 26, 12, 14, 28,
                                   30) +
           __builtin_shufflevector(a, b, 1, 3, 17, 19, 5, 7, 21, 23, 9, 11, 25, 27, 13, 15, 29, 31);
  }
  template <typename V>
  static TENON_INLINE auto Totals(V a, V b, V c, V d) {
    const V quarters = AddNeighbours(AddNeighbours(a, b), AddNeighbours(c, d));
    const auto halves = Half<0>(quarters) + Half<1>(quarters);
    return Half<0>(halves) + Half<1>(halves);
  }

  static TENON_INLINE void Widen(Bytes16 bytes, std::byte* to) {
    Store(_mm256_cvtepi8_epi16(reinterpret_cast<__m128i>(bytes)), to);
  }
};

// Multiplies are in assembly: with intrinsics, GCC copies the sums between registers.
struct Avx512Pairs : PlainLanes<Avx512, Avx512::Words, 2> {
  static TENON_INLINE Words MulAdd(Words sum, Words inputs, Words weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
    return sum;
  }
};

// The instruction takes one operand as unsigned, so 128 is added to the inputs.
struct Avx512Bytes : PlainLanes<Avx512, Avx512::Words, 4> {
  static constexpr int kInputShift = 128;
  static TENON_INLINE Words Arrange(Words inputs) { return inputs ^ 0x80808080; }
  static TENON_INLINE Words MulAdd(Words sum, Words inputs, Words weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
    return sum;
  }
};

void InterleaveFourRows(const std::byte* const* group, int64_t count, std::byte* lanes) {
  using Longs = Avx512::Longs;
  const std::byte* const rows[4] = {group[0], group[1], group[2], group[3]};
  for (int64_t at = 0; at < count; at += 64, lanes += 4 * 64) {
    Longs in[4];
    TENON_UNROLL for (int r = 0; r < 4; ++r) in[r] = Avx512::Transposed(Load<Longs>(rows[r] + at));
    const Longs low[2] = {_mm512_unpacklo_epi8(in[0], in[1]), _mm512_unpacklo_epi8(in[2], in[3])};
    const Longs high[2] = {_mm512_unpackhi_epi8(in[0], in[1]), _mm512_unpackhi_epi8(in[2], in[3])};
    Store(_mm512_unpacklo_epi16(low[0], low[1]), lanes);
    Store(_mm512_unpackhi_epi16(low[0], low[1]), lanes + 64);
    Store(_mm512_unpacklo_epi16(high[0], high[1]), lanes + 2 * 64);
    Store(_mm512_unpackhi_epi16(high[0], high[1]), lanes + 3 * 64);
  }
}

TileSet MakeAvx512Tiles() {
  TileSet tiles = MakeTileSet<Avx512>();
  tiles.floats = MakeSpanningTiles<FloatLanes<Avx512>>("f32 avx512");
  tiles.pairs = MakeSpanningTiles<Avx512Pairs>("i16 vnni");
  tiles.bytes = MakeSpanningTiles<Avx512Bytes>("i8 vnni");
  tiles.narrow_floats = {MakeNarrowTiles<FloatLanes<Avx512>, 4>("f32 avx512 x4"),
                         MakeNarrowTiles<FloatLanes<Avx512>, 8>("f32 avx512 x8"),
                         MakeNarrowTiles<FloatLanes<Avx512>, 16>("f32 avx512 x16")};
  tiles.narrow_bytes = {MakeNarrowTiles<Avx512Bytes, 8>("i8 vnni x8"),
                        MakeNarrowTiles<Avx512Bytes, 16>("i8 vnni x16")};
  tiles.depthwise_floats = MakeDepthwiseTiles<FloatLanes<Avx512>, 8>("f32 avx512");
  tiles.depthwise_pairs = MakeDepthwiseTiles<Avx512Pairs, 8>("i16 vnni");
  tiles.depthwise_bytes = MakeDepthwiseTiles<Avx512Bytes, 8>("i8 vnni");
  tiles.depthwise_bytes.from_int8 = InterleaveFourRows;
  return tiles;
}

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::TileSet tenon::Avx512Tiles() { return MakeAvx512Tiles(); }
