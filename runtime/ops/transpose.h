#pragma once

#include <vector>

#include "runtime/graph/op.h"

namespace tenon {

using Permutation = std::vector<int64_t>;

// (x, permutation?): output axis i is axis permutation[i] of x. The default reverses the axes.
struct Transpose {};
OpPtr MakeOp(Transpose attributes);

// From [N, C, spatial...] to [N, spatial..., C], and back.
Permutation ToChannelsLast(int rank);
Permutation ToChannelsFirst(int rank);

}  // namespace tenon
