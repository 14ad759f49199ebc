// A loaded graph, with what planning needs to know of it whatever the shapes.
//
// A run goes through a program in stages. A stage is as many nodes as can be planned from the
// values that are live at its start; most programs are a single stage. One ends where a shape
// depends on data that it computes.
#pragma once

#include <memory>
#include <vector>

#include "runtime/graph/graph.h"

namespace tenon {

// The values that one stage hands to the next.
struct Boundary {
  // How far a value's contents, and not only its shape, select the next stage's plan.
  enum class Role : uint8_t {
    kData,
    kFeedsShapes,  // If it is a short list of integers, as what came from a Shape is.
    kDecidesNextShape,
  };

  size_t next_node = 0;
  ValueIds values;
  std::vector<Role> roles;
};

class Program {
 public:
  explicit Program(std::shared_ptr<const Graph> graph);

  const Graph& graph() const { return *graph_; }
  // The graph's inputs.
  const Boundary& entry() const { return entry_; }
  // Those of `candidates` that are read at `node` or after it.
  Boundary BoundaryAt(size_t node, const ValueIds& candidates) const;

 private:
  Boundary WithRoles(size_t node, ValueIds values) const;

  std::shared_ptr<const Graph> graph_;
  std::vector<int64_t> last_reader_;  // By value: a node's index, their count for an output, or -1.
  std::vector<bool> feeds_shapes_;
  Boundary entry_;
};

}  // namespace tenon
