#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// (x, k) gives the k largest or smallest elements along an axis, best first, and their indices.
// Equal elements keep their order, and NaN counts as larger than any number.
struct TopK {
  int64_t axis = -1;
  bool largest = true;
  DataType index_type = DataType::kInt64;
};
OpPtr MakeOp(TopK attributes);

}  // namespace tenon
