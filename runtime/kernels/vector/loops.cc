#include "runtime/kernels/vector/loops.h"

#include "runtime/base/isa.h"

namespace tenon {

const VectorLoops& ActiveLoops() {
  return ActiveIsa() == Isa::kScalar ? kPortableLoops : kNativeLoops;
}

}  // namespace tenon
