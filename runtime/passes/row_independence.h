#pragma once

#include "runtime/graph/graph.h"

namespace tenon {

// Whether requests can be joined along the first axis of every input, and the outputs split along
// theirs, with each getting the answer that it would alone.
//
// Shapes are inferred again with one symbol for that axis. The rows are wherever the symbol is, so
// an operator that sums over them or spreads them out loses it; and each operator is asked whether
// it treats that axis's indices alike and apart.
bool HasIndependentRows(const Graph& graph);

}  // namespace tenon
