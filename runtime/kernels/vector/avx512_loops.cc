// See native_loops.cc.
#if defined(__x86_64__)
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_DISABLE_PCLMUL_AES

#include "runtime/kernels/vector/loops-inl.h"

namespace tenon {

constinit const VectorLoops kAvx512Loops = HWY_NAMESPACE::kLoops;

}  // namespace tenon
#endif
