// A weight matrix as the matrix tiles read it: its columns are cut into panels, and each panel
// holds one lane of all its columns, then the next lane.
#pragma once

#include <vector>

#include "runtime/base/arithmetic.h"
#include "runtime/kernels/filter.h"
#include "runtime/kernels/tiles.h"

namespace tenon {

// One panel, or several that a tile spans.
struct Panel {
  int64_t padded_columns() const { return RoundUp(columns, width); }

  int64_t first;  // Column.
  int64_t columns;
  int64_t width;  // Of each, with the zeros that fill it.
  MatrixTile tile;
};

// Those of `precision`, unless the product is too small to repay rounding its input.
const MatrixTiles& FloatTiles(Precision precision, int64_t depth, int64_t columns);

class Panels {
 public:
  // Each `segment` of the depth starts a new lane, and the last few columns may go to the column
  // tile if it is long enough. 0 rules out both.
  Panels(const MatrixTiles& tiles, int64_t columns, int64_t depth, int64_t segment);

  const MatrixTiles& tiles() const { return tiles_; }
  int64_t count() const { return whole_ + std::ssize(rest_); }
  Panel operator[](int64_t index) const {
    if (index >= whole_) return rest_[index - whole_];
    return {index * kPanelWidth, std::min<int64_t>(columns_ - index * kPanelWidth, kPanelWidth),
            kPanelWidth, tiles_.panels[0].run};
  }
  // The panel for `rows` rows at `index`, which it moves on. It may span several panels before
  // `end`, so that there are enough sums to hide the multiplies' latency.
  Panel Next(int64_t& index, int64_t end, int64_t rows) const;
  // The most panels that Next gives at once.
  int span(int64_t rows) const {
    return rows == 1 || tiles_.spans[0].run != nullptr ? kMaxSpan : 1;
  }
  // Of the first panel's tile.
  int height() const;

  int64_t lanes() const { return lanes_; }
  int64_t bytes() const { return Offset(width_); }
  // Of the panel that starts at `column`.
  int64_t Offset(int64_t column) const { return column * lanes_ * lane_bytes(); }
  int64_t lane_bytes() const { return int64_t{tiles_.group} * tiles_.weight_bytes; }

  // For the channels from `first` on. Int16 weights have their zero points taken off.
  void Pack(const FilterFormat& format, const FilterWeights& weights, int64_t first,
            std::byte* packed) const;

  // Takes `zero` off the packed int8 weights of one panel, and says so, if they all still fit.
  bool Centre(int64_t index, int32_t zero, std::byte* packed) const;

 private:
  const MatrixTiles& tiles_;
  int64_t columns_;
  int64_t segment_;
  int64_t segments_;
  int64_t lanes_;
  int64_t whole_;  // Panels of kPanelWidth, of which the last may be partly zeros.
  int64_t width_;
  std::vector<Panel> rest_;
};

}  // namespace tenon
