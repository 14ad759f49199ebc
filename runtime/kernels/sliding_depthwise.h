// The commonest depthwise convolution, 3 x 3 at a stride of 1 or 2, on the sliding tiles.
#pragma once

#include "runtime/kernels/filter.h"
#include "runtime/kernels/tiles.h"

namespace tenon {

// The tile for such a filter, or null.
SlidingTile FindSlidingTile(const DepthwiseTiles& tiles, const FilterShape& shape,
                            const FilterFormat& format);

// Whether at most one column of padding is read on each side.
bool CanSlide(const FilterShape& shape, const Placement& placement);

// `args` holds all but what concerns the place in the image.
void RunSliding(SlidingTile tile, const SlidingTileArgs& args, int64_t stride, DataType type,
                const Placement& placement, const FilterCall& call);

}  // namespace tenon
