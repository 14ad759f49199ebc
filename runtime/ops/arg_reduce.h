#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// The index of the largest or smallest element along an axis.
struct ArgReduce {
  bool largest = true;
  int64_t axis = 0;
  bool keep_dims = false;
  bool last_of_ties = false;
  DataType index_type = DataType::kInt64;
};
OpPtr MakeOp(ArgReduce attributes);

}  // namespace tenon
