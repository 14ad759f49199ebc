// Highway marks each function with its target, so this file needs no compiler flag, and no inline
// function that it shares with others is built for a newer CPU. On Arm, Highway's own dispatch
// would ask for AES along with NEON; no loop uses AES, so they all run on Armv8.0.
#define HWY_COMPILE_ONLY_STATIC
#if defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#else
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_DISABLE_PCLMUL_AES
#endif

#include "runtime/kernels/vector/loops-inl.h"

namespace tenon {

constinit const VectorLoops kNativeLoops = HWY_NAMESPACE::kLoops;

}  // namespace tenon
