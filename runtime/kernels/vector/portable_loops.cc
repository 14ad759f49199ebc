#define HWY_COMPILE_ONLY_SCALAR

#include "runtime/kernels/vector/loops-inl.h"

namespace tenon {

constinit const VectorLoops kPortableLoops = HWY_NAMESPACE::kLoops;

}  // namespace tenon
