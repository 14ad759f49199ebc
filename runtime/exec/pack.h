#pragma once

#include <memory>

#include "runtime/exec/program.h"
#include "runtime/graph/weight_store.h"

namespace tenon {

// The last step of a load: each operator packs its weights, and an original is freed as soon as
// its last reader has done so.
absl::StatusOr<std::shared_ptr<const Program>> PackProgram(Graph graph, WeightStore& store);

// The bytes of the constants that the graph and its subgraphs hold.
size_t HeldConstantBytes(const Graph& graph);

}  // namespace tenon
