// Operators that run graphs of their own. A subgraph reads nothing but its inputs: an importer
// passes in what it captures, and copies in the constants.
#pragma once

#include <memory>

#include "runtime/graph/graph.h"

namespace tenon {

// (condition, arguments...) gives the outputs of one branch. Both take all the arguments, and give
// the same types.
struct If {
  std::shared_ptr<Graph> then_branch;
  std::shared_ptr<Graph> else_branch;
};
OpPtr MakeOp(If attributes);

// (int64 most iterations, bool condition, carried..., captured...) gives the last carried values,
// then each scanned output stacked along a new first axis. The body takes (int64 iteration, bool
// condition, carried..., captured...) and gives (bool condition, carried..., scanned...). Its
// inputs must be declared loosely enough for every iteration's shapes.
struct Loop {
  std::shared_ptr<Graph> body;
  int carried_count = 0;
};
OpPtr MakeOp(Loop attributes);

// Empty for any other operator.
std::vector<const Graph*> SubgraphsOf(const Op& op);

}  // namespace tenon
