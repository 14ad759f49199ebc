#pragma once

#include "runtime/kernels/filter.h"

namespace tenon {

// Winograd's transforms spread a NaN or an infinity to every output that is computed beside those
// that read it. This wraps such a filter, so that the others keep their values.
FilterPtr ConfineNans(FilterPtr filter, const FilterShape& shape);

}  // namespace tenon
