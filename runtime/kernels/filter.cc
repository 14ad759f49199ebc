#include "runtime/kernels/filter.h"

#include "runtime/kernels/confined_filter.h"

namespace tenon {

FilterPtr MakeFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints) {
  if (FilterPtr filter = MakeDepthwiseFilter(shape, format)) return filter;
  for (const auto make : {MakeWinogradFilter, MakeLineWinogradFilter}) {
    if (FilterPtr filter = make(shape, format, hints)) return ConfineNans(std::move(filter), shape);
  }
  return MakeMatrixFilter(shape, format, hints);
}

}  // namespace tenon
