#include "runtime/kernels/panels.h"

#include <bit>

#include "runtime/base/arithmetic.h"
#include "runtime/kernels/channel_terms.h"

namespace tenon {
namespace {

// Columns of `depth` elements.
template <typename T>
struct PanelSource {
  const T* values;
  int64_t column_step;
  int64_t depth_step;
  int64_t depth;
};

// Four columns by four lanes of 32 bits, from columns whose lanes lie next to each other.
void TransposeLanes(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  using Four = uint32_t __attribute__((vector_size(16)));
  Four in[4];
  for (int i = 0; i < 4; ++i) std::memcpy(&in[i], from + i * from_stride, sizeof(Four));
  const Four a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const Four b = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Four c = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const Four d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const Four out[4] = {
      __builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
      __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * to_stride, &out[i], sizeof(Four));
}

// Packs the start of a whole panel by vectors, where it can. Gives the depth that it reached.
template <int Group, typename T, typename Packed>
int64_t PackPanelQuickly(const PanelSource<T>& source, const Packed* zeros, Packed* __restrict to) {
  int64_t k = 0;
  if (source.column_step == 1) {
    for (; k + Group <= source.depth; k += Group, to += kPanelWidth * Group) {
      const T* const from = source.values + k * source.depth_step;
      for (int c = 0; c < kPanelWidth; ++c) {
        for (int g = 0; g < Group; ++g) {
          to[c * Group + g] = static_cast<Packed>(from[g * source.depth_step + c] - zeros[c]);
        }
      }
    }
  } else if (Group * sizeof(Packed) == 4 && source.depth_step == 1) {
    for (; k + 4 * Group <= source.depth; k += 4 * Group, to += 4 * kPanelWidth * Group) {
      for (int c = 0; c < kPanelWidth; c += 4) {
        Packed block[4][4 * Group];
        for (int i = 0; i < 4; ++i) {
          std::copy_n(source.values + (c + i) * source.column_step + k, 4 * Group, block[i]);
          for (int j = 0; j < 4 * Group && sizeof(Packed) == 2; ++j) block[i][j] -= zeros[c + i];
        }
        TransposeLanes(reinterpret_cast<const std::byte*>(block), sizeof(block[0]),
                       reinterpret_cast<std::byte*>(to + c * Group), kPanelWidth * 4);
      }
    }
  }
  return k;
}

template <int Group, typename T, typename Packed>
void PackPanel(const FilterFormat& format, const FilterWeights& weights, int64_t first,
               int64_t depth, const Panel& panel, std::byte* packed) {
  const PanelSource<T> source = {
      reinterpret_cast<const T*>(weights.values) + first * weights.channel_step,
      weights.channel_step, weights.depth_step, depth};
  Packed zeros[kPanelWidth] = {};
  for (int64_t c = 0; c < panel.columns && sizeof(Packed) == 2; ++c) {
    zeros[c] = static_cast<Packed>(WeightZero(format, weights, first + c));
  }
  auto* to = reinterpret_cast<Packed*>(packed);
  int64_t k = panel.columns == kPanelWidth ? PackPanelQuickly<Group>(source, zeros, to) : 0;
  to += k * panel.width;
  std::fill_n(to, RoundUp(depth - k, Group) * panel.width, Packed{});
  for (; k < depth; k += Group, to += panel.width * Group) {
    const int64_t count = std::min<int64_t>(Group, depth - k);
    for (int64_t c = 0; c < panel.columns; ++c) {
      const T* const from = source.values + c * source.column_step + k * source.depth_step;
      for (int64_t g = 0; g < count; ++g) {
        to[c * Group + g] = static_cast<Packed>(from[g * source.depth_step] - zeros[c]);
      }
    }
  }
}

// Packs a piece at a time as floats, and rounds that.
void PackShortPanel(const MatrixTiles& tiles, FilterWeights weights, int64_t first, int64_t depth,
                    const Panel& panel, std::byte* packed) {
  constexpr int64_t kPiece = 256;
  const auto pack = tiles.precision == Precision::kBfloat16 ? PackPanel<4, float, float>
                                                            : PackPanel<1, float, float>;
  const FilterFormat format;
  float floats[kPiece * kPanelWidth];
  for (int64_t k = 0; k < depth; k += kPiece) {
    const int64_t count = std::min(kPiece, depth - k);
    const int64_t padded = RoundUp(count, tiles.group) * panel.width;
    std::fill(floats + count * panel.width, floats + padded, 0.0F);
    pack(format, weights, first, count, panel, reinterpret_cast<std::byte*>(floats));
    tiles.shorten(floats, padded, packed + k * panel.width * tiles.weight_bytes);
    weights.values += count * weights.depth_step * sizeof(float);
  }
}

auto ChoosePanelPacker(const MatrixTiles& tiles) {
  if (tiles.weight_bytes == 4) {
    return std::array{PackPanel<1, float, float>, PackPanel<2, float, float>,
                      PackPanel<4, float, float>,
                      PackPanel<8, float, float>}[std::countr_zero<unsigned>(tiles.group)];
  }
  if (tiles.weight_bytes == 2) return PackPanel<2, int8_t, int16_t>;
  return std::array{PackPanel<2, int8_t, int8_t>, PackPanel<4, int8_t, int8_t>,
                    PackPanel<8, int8_t, int8_t>,
                    PackPanel<16, int8_t, int8_t>}[std::countr_zero<unsigned>(tiles.group) - 1];
}

// Leaves no lone panel for last.
int64_t EvenSpan(int64_t panels) {
  return DivideRoundingUp(panels, DivideRoundingUp(panels, kMaxSpan));
}

}  // namespace

const MatrixTiles& FloatTiles(Precision precision, int64_t depth, int64_t columns) {
  const TileSet& tiles = ActiveTiles();
  if (precision == Precision::kFloat32 || depth < 16 || columns < 8) return tiles.floats;
  return precision == Precision::kBfloat16 ? tiles.bfloats : tiles.halves;
}

Panels::Panels(const MatrixTiles& tiles, int64_t columns, int64_t depth, int64_t segment)
    : tiles_(tiles),
      columns_(columns),
      segment_(tiles.group > 1 && segment > 0 ? segment : depth),
      segments_(segment_ == depth ? 1 : depth / segment_),
      lanes_(segments_ * DivideRoundingUp(segment_, tiles.group)) {
  int64_t narrowest = kPanelWidth;
  for (const PanelTile& tile : tiles.panels) narrowest = tile.width > 0 ? tile.width : narrowest;
  int64_t singles = columns % narrowest;
  const int64_t most_singles = narrowest == kPanelWidth ? std::min<int64_t>(segment / 8, 4)
                                                        : std::min(narrowest, segment) / 2;
  if (singles > most_singles || tiles.column == nullptr) singles = 0;
  const int64_t covered = RoundUp(columns - singles, narrowest);
  whole_ = covered / kPanelWidth;
  width_ = whole_ * kPanelWidth;
  for (const PanelTile& tile : tiles.panels) {
    if (tile.run == nullptr || covered - width_ < tile.width) continue;
    rest_.push_back(
        {width_, std::min<int64_t>(tile.width, columns - width_), tile.width, tile.run});
    width_ += tile.width;
  }
  for (; width_ < columns; ++width_) rest_.push_back({width_, 1, 1, tiles.column});
}

Panel Panels::Next(int64_t& index, int64_t end, int64_t rows) const {
  Panel panel = (*this)[index];
  const int64_t left = std::min(end, whole_) - index;
  int64_t span = 1;
  if (rows == 1 && tiles_.row != nullptr &&
      std::min(left * kPanelWidth, columns_ - panel.first) >= kMaxSpan * kPanelWidth) {
    span = kMaxSpan;
    panel.tile = tiles_.row;
  } else if (left > 1 && tiles_.spans[0].run != nullptr) {
    span = EvenSpan(left);
    panel.tile = tiles_.spans[span - 2].run;
  }
  if (span > 1) panel.columns = std::min(span * kPanelWidth, columns_ - panel.first);
  index += span;
  return panel;
}

int Panels::height() const {
  if (whole_ > 1 && tiles_.spans[0].run != nullptr)
    return tiles_.spans[EvenSpan(whole_) - 2].height;
  return tiles_.panels[whole_ == 0 && tiles_.panels[1].run != nullptr ? 1 : 0].height;
}

bool Panels::Centre(int64_t index, int32_t zero, std::byte* packed) const {
  // What fills the last lane must stay 0, and a tile that spans panels needs them alike.
  if (segment_ % tiles_.group != 0 || tiles_.spans[0].run != nullptr) return false;
  const Panel panel = (*this)[index];
  const std::span codes(reinterpret_cast<int8_t*>(packed + Offset(panel.first)),
                        Offset(panel.width));
  int8_t least = 0;
  int8_t greatest = 0;
  for (const int8_t code : codes) {
    least = std::min(least, code);
    greatest = std::max(greatest, code);
  }
  if (least - zero < -128 || greatest - zero > 127) return false;
  for (int8_t& code : codes) code = static_cast<int8_t>(code - zero);
  return true;
}

void Panels::Pack(const FilterFormat& format, const FilterWeights& weights, int64_t first,
                  std::byte* packed) const {
  const auto pack = ChoosePanelPacker(tiles_);
  for (int64_t i = 0; i < count(); ++i) {
    const Panel panel = (*this)[i];
    if (tiles_.shorten != nullptr) {
      PackShortPanel(tiles_, weights, first + panel.first, segment_, panel,
                     packed + Offset(panel.first));
      continue;
    }
    FilterWeights part = weights;
    for (int64_t segment = 0; segment < segments_; ++segment) {
      pack(format, part, first + panel.first, segment_, panel,
           packed + Offset(panel.first) + segment * Offset(panel.width) / segments_);
      if (segments_ > 1) part.values += segment_ * weights.depth_step * tiles_.weight_bytes;
    }
  }
}

}  // namespace tenon
