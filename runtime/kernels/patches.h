// Finds the inputs that each output pixel of a convolution reads, without copying them.
//
// A patch is cut into segments that are contiguous in the input: rows of the kernel, or single
// cells where there are groups or dilation. A segment that is all padding points at one shared
// run of it, and only the few cells under segments that cross the image's edge are copied.
#pragma once

#include "runtime/kernels/filter.h"
#include "runtime/kernels/tiles.h"

namespace tenon {

// Writes `count` elements that stand for 0.
void FillPadding(DataType type, const DynamicScale* scale, int64_t count, std::byte* to);

// Points the entries after the last row at it, as tiles need.
Patches CompletePatches(const std::byte** pointers, int64_t stride, int64_t rows, int64_t segments);
// A matrix whose rows are `step` bytes apart.
Patches MatrixPatches(const std::byte* first, int64_t step, int64_t rows,
                      const std::byte** pointers);
// How many pointers these need for each segment.
inline int64_t PointerStride(int64_t rows) { return rows + kMaxTileHeight - 1; }

// Rewrites patches, whose segments have `size` elements, as `tiles.pair_rows` does. `pointers` may
// be their own.
Patches PairPatches(const MatrixTiles& tiles, const Patches& patches, int64_t size,
                    std::byte* pairs, const std::byte** pointers);
// The room that takes, for rows of `depth` elements and the lane that may spill after them.
int64_t PairedBytes(const MatrixTiles& tiles, int64_t rows, int64_t depth);

class PatchFinder {
 public:
  PatchFinder(const FilterShape& shape, DataType type);

  int64_t segments() const { return segments_; }
  // In elements.
  int64_t segment_size() const { return cells_ * shape_.inputs; }
  int64_t ScratchBytes(int64_t rows) const;

  // For `rows` output pixels from `first` on, counted through all the images. The result points
  // into `scratch`.
  Patches Find(const Placement& placement, const FilterCall& call, int64_t group, int64_t first,
               int64_t rows, std::byte* scratch) const;

 private:
  FilterShape shape_;
  DataType type_;
  int64_t cell_bytes_;
  int64_t cells_;  // In a segment.
  int64_t segments_;
};

}  // namespace tenon
