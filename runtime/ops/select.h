#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (condition, a, b), all broadcast: a where the bool condition holds, else b.
struct Select {};
OpPtr MakeOp(Select attributes);

}  // namespace tenon
