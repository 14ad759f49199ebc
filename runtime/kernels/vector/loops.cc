#include "runtime/kernels/vector/loops.h"

#include "runtime/base/isa.h"

namespace tenon {

const VectorLoops& ActiveLoops() {
#if defined(__x86_64__)
  if (ActiveIsa() == Isa::kAvx512) return kAvx512Loops;
#endif
  return ActiveIsa() == Isa::kScalar ? kPortableLoops : kNativeLoops;
}

}  // namespace tenon
