#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, condition) gives x, or ends the run with an error unless the one bool holds.
struct Require {
  absl::Status otherwise;
};
OpPtr MakeOp(Require attributes);

}  // namespace tenon
