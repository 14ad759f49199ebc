#include "runtime/kernels/filter.h"

namespace tenon {

FilterPtr MakeFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints) {
  if (FilterPtr filter = MakeDepthwiseFilter(shape, format)) return filter;
  if (FilterPtr filter = MakeWinogradFilter(shape, format, hints)) return filter;
  if (FilterPtr filter = MakeLineWinogradFilter(shape, format, hints)) return filter;
  return MakeMatrixFilter(shape, format, hints);
}

}  // namespace tenon
