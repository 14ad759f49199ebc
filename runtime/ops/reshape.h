#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// The views: the same bytes in another shape.

// (x, shape). One entry may be -1, for what is left.
struct Reshape {
  bool zero_copies_dimension = false;  // Whether an entry of 0 stands for x's size there.
};
OpPtr MakeOp(Reshape attributes);

// (x, axes?) removes axes of size 1: all of them, if there is no list.
struct Squeeze {};
OpPtr MakeOp(Squeeze attributes);

// (x, axes) inserts axes of size 1 at these positions of the result.
struct Unsqueeze {};
OpPtr MakeOp(Unsqueeze attributes);

// A matrix whose columns are the axes from `axis` on; `axis` may equal the rank.
struct Flatten {
  int64_t axis = 1;
};
OpPtr MakeOp(Flatten attributes);

}  // namespace tenon
