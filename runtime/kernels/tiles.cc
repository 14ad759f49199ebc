#include "runtime/kernels/tiles.h"

#include "runtime/base/isa.h"

namespace tenon {
namespace {

template <TileSet (*Make)()>
const TileSet& TilesMadeOnce() {
  static const TileSet tiles = Make();
  return tiles;
}

// For rows of Size to 2 * Size bytes, as two pieces that may overlap.
template <int Size>
void CopyShortRows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                   int64_t rows, int64_t bytes) {
  if constexpr (Size > 1) {
    if (bytes < Size) return CopyShortRows<Size / 2>(from, from_stride, to, to_stride, rows, bytes);
  }
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    std::memcpy(to, from, Size);
    std::memcpy(to + bytes - Size, from + bytes - Size, Size);
  }
}

}  // namespace

const TileSet& ActiveTiles() {
  switch (ActiveIsa()) {
#if defined(__aarch64__)
    case Isa::kNeon:
      return TilesMadeOnce<NeonTiles>();
    case Isa::kDotprod:
      return TilesMadeOnce<DotprodTiles>();
    case Isa::kI8mm:
      return TilesMadeOnce<I8mmTiles>();
#else
    case Isa::kAvx2:
      return TilesMadeOnce<Avx2Tiles>();
    case Isa::kAvx512:
      return TilesMadeOnce<Avx512Tiles>();
#endif
    default:
      return TilesMadeOnce<PortableTiles>();
  }
}

void CopyTileRows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                  int64_t rows, int64_t bytes) {
  CopyShortRows<kPanelWidth * sizeof(float) / 2>(from, from_stride, to, to_stride, rows, bytes);
}

}  // namespace tenon
