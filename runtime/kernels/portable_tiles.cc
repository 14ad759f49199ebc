// Tiles in the compiler's own vector types, which it builds from whatever the CPU has.

#include "runtime/kernels/tiles.h"
// The rest needs tiles.h.
#include "runtime/kernels/generic/tile_set-inl.h"

namespace tenon {
namespace {

struct Portable : FourLanes {
  static TENON_INLINE Floats Fma(Floats sum, Floats a, Floats b) { return sum + a * b; }
  static TENON_INLINE Floats Least(Floats x, Floats bound) { return x < bound ? x : bound; }
  static TENON_INLINE Floats Greatest(Floats x, Floats bound) { return x > bound ? x : bound; }
  static TENON_INLINE Floats Clamp(Floats x, Floats low, Floats high) {
    return Least(high, Greatest(low, x));
  }

  // Floats near 1.5 * 2^23 are whole numbers, which their last bits count.
  static TENON_INLINE Words Round(Floats x) {
    const auto shift = Splat<Floats>(0x1.8p23F);
    return As<Words>(x + shift) - As<Words>(shift);
  }

  static TENON_INLINE Words Scale(Words sums, Words factors) {
    const Floats real = __builtin_convertvector(As<Ints>(sums), Floats) * As<Floats>(factors);
    return Round(Clamp(real, Splat<Floats>(-256.0F), Splat<Floats>(256.0F)));
  }

  static constexpr bool kHasEasyNarrower = false;
  struct Narrower {
    explicit Narrower(const CodeRange& range)
        : zero(range.zero_point), low(range.low), high(range.high) {}

    Words operator()(Words a, Words b, Words c, Words d) const {
      const Words all[4] = {a, b, c, d};
      int32_t values[16];
      int8_t codes[16];
      std::memcpy(values, all, sizeof(all));
      for (int i = 0; i < 16; ++i) {
        codes[i] =
            static_cast<int8_t>(std::min(std::max(values[i], low - zero), high - zero) + zero);
      }
      return Load<Words>(codes);
    }

    int32_t zero, low, high;
  };

  template <typename V>
  static TENON_INLINE V Totals(V a, V b, V c, V d) {
    return V{a[0], b[0], c[0], d[0]} + V{a[1], b[1], c[1], d[1]} + V{a[2], b[2], c[2], d[2]} +
           V{a[3], b[3], c[3], d[3]};
  }

  static TENON_INLINE void Widen(Bytes16 bytes, std::byte* to) {
    const Zipped doubled = ZipBytes(bytes, bytes);
    Store(As<Shorts8>(doubled.low) >> 8, to);
    Store(As<Shorts8>(doubled.high) >> 8, to + 16);
  }
};

struct PortablePairs : PlainLanes<Portable, Words4, 2> {
  static TENON_INLINE Words First(Words pairs) { return As<Words>(As<Ints>(pairs << 16) >> 16); }
  static TENON_INLINE Words Second(Words pairs) { return As<Words>(As<Ints>(pairs) >> 16); }
  static TENON_INLINE Words MulAdd(Words sum, Words inputs, Words weights) {
    return sum + First(inputs) * First(weights) + Second(inputs) * Second(weights);
  }
};

}  // namespace

TileSet PortableTiles() {
  TileSet tiles = MakeTileSet<Portable>();
  tiles.floats = MakeMatrixTiles<FloatLanes<Portable>, 3, 4>("f32");
  tiles.pairs = MakeMatrixTiles<PortablePairs, 3, 3>("i16");
  tiles.bytes = tiles.pairs;
  tiles.depthwise_floats = MakeDepthwiseTiles<FloatLanes<Portable>, 4, false>("f32");
  tiles.depthwise_pairs = MakeDepthwiseTiles<PortablePairs, 4, false>("i16");
  return tiles;
}

}  // namespace tenon
