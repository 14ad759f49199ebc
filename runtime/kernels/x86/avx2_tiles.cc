// Tiles for AVX2 with FMA. Integers are multiplied as int16, since the one instruction that
// multiplies bytes saturates.

#include <immintrin.h>

#include "runtime/kernels/tiles.h"

TENON_BEGIN_TARGET("avx2,fma")

#include "runtime/kernels/generic/tile_set-inl.h"

namespace tenon {
namespace {

struct Avx2 : WithoutMasks {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Bytes = int8_t __attribute__((vector_size(32)));
  using HalfShorts = Shorts8;
  using QuarterBytes = int8_t __attribute__((vector_size(8)));
  using Longs = long long __attribute__((vector_size(32)));  // What the intrinsics take.

  static TENON_INLINE Floats Fma(Floats sum, Floats a, Floats b) {
    return _mm256_fmadd_ps(a, b, sum);
  }
  static TENON_INLINE Floats Least(Floats x, Floats bound) { return _mm256_min_ps(x, bound); }
  static TENON_INLINE Floats Greatest(Floats x, Floats bound) { return _mm256_max_ps(x, bound); }
  static TENON_INLINE Floats Clamp(Floats x, Floats low, Floats high) {
    return Least(high, Greatest(low, x));
  }
  static TENON_INLINE Words Round(Floats x) { return As<Words>(_mm256_cvtps_epi32(x)); }
  static TENON_INLINE Words Scale(Words sums, Words factors) {
    return Round(_mm256_cvtepi32_ps(As<Longs>(sums)) * As<Floats>(factors));
  }

  static constexpr bool kHasEasyNarrower = false;
  struct Narrower {
    TENON_INLINE explicit Narrower(const CodeRange& range)
        : zero(_mm256_set1_epi16(range.zero_point)),
          low(_mm256_set1_epi8(range.low)),
          high(_mm256_set1_epi8(range.high)) {}

    TENON_INLINE Longs Shorts(Words a, Words b) const {
      return _mm256_adds_epi16(_mm256_packs_epi32(As<Longs>(a), As<Longs>(b)), zero);
    }
    TENON_INLINE Words operator()(Words a, Words b, Words c, Words d) const {
      const Longs codes = _mm256_packs_epi16(Shorts(a, b), Shorts(c, d));
      return As<Words>(
          _mm256_permutevar8x32_epi32(_mm256_min_epi8(_mm256_max_epi8(codes, low), high),
                                      _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }

    Longs zero, low, high;
  };

  static TENON_INLINE Floats AddNeighbours(Floats a, Floats b) { return _mm256_hadd_ps(a, b); }
  static TENON_INLINE Words AddNeighbours(Words a, Words b) {
    return As<Words>(_mm256_hadd_epi32(As<Longs>(a), As<Longs>(b)));
  }
  template <typename V>
  static TENON_INLINE auto Totals(V a, V b, V c, V d) {
    const V halves = AddNeighbours(AddNeighbours(a, b), AddNeighbours(c, d));
    return Half<0>(halves) + Half<1>(halves);
  }

  static TENON_INLINE Words Widened(Bytes16 bytes) {
    return As<Words>(_mm256_cvtepi8_epi16(reinterpret_cast<__m128i>(bytes)));
  }
  static TENON_INLINE void Widen(Bytes16 bytes, std::byte* to) { Store(Widened(bytes), to); }
};

struct Avx2Pairs : PlainLanes<Avx2, Avx2::Words, 2> {
  // As intrinsics, the compiler multiplies ahead and spills the products.
  static TENON_INLINE Words MulAdd(Words sum, Words inputs, Words weights) {
    Words products;
    asm("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(products)
        : "x"(inputs), "x"(weights));
    return sum;
  }
};

// Half the memory for weights, at the price of widening them each time.
struct Avx2Bytes : Avx2Pairs {
  static constexpr int kWeightBytes = 1;
  static TENON_INLINE Words LoadWeights(const std::byte* from) {
    return Widened(Load<Bytes16>(from));
  }
};

TileSet MakeAvx2Tiles() {
  TileSet tiles = MakeTileSet<Avx2>();
  tiles.floats = MakeMatrixTiles<FloatLanes<Avx2>, 6, 8>("f32 avx2");
  tiles.pairs = MakeMatrixTiles<Avx2Pairs, 6, 8>("i16 avx2");
  tiles.bytes = MakeMatrixTiles<Avx2Bytes, 6, 8>("i8 avx2");
  tiles.depthwise_floats = MakeDepthwiseTiles<FloatLanes<Avx2>, 8>("f32 avx2");
  tiles.depthwise_pairs = MakeDepthwiseTiles<Avx2Pairs, 8>("i16 avx2");
  return tiles;
}

}  // namespace
}  // namespace tenon

TENON_END_TARGET

tenon::TileSet tenon::Avx2Tiles() { return MakeAvx2Tiles(); }
