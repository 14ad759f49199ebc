#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// Any function of one 8- or 16-bit integer, as a table of 256 or 65,536 results of any type. The
// index is the input's bits read as unsigned.
struct Lookup {
  OwnedTensor table;
};
OpPtr MakeOp(Lookup attributes);

}  // namespace tenon
