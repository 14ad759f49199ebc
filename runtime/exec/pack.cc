#include "runtime/exec/pack.h"

#include "runtime/exec/control_flow.h"

namespace tenon {

absl::StatusOr<std::shared_ptr<const Program>> PackProgram(Graph graph, WeightStore& store) {
  std::vector<int> readers = graph.CountUses();
  for (Node& node : graph.nodes) {
    const std::vector<const Fact*> inputs = graph.FactsOf(node.inputs);
    TENON_ASSIGN_OR_RETURN(PackedOp packed, Within(node.op->Pack(inputs, store), node.Describe()));
    if (!packed.op) continue;
    node.op = std::move(packed.op);
    for (const int input : packed.absorbed_inputs) {
      const ValueId value = node.input(input);
      if (value != kNoValue && --readers[value] == 0) graph.facts[value].constant.reset();
    }
  }
  return std::make_shared<const Program>(std::make_shared<const Graph>(std::move(graph)));
}

size_t HeldConstantBytes(const Graph& graph) {
  size_t bytes = 0;
  for (const Fact& fact : graph.facts) bytes += fact.constant ? fact.constant->bytes().size() : 0;
  for (const Node& node : graph.nodes) {
    for (const Graph* subgraph : SubgraphsOf(*node.op)) bytes += HeldConstantBytes(*subgraph);
  }
  return bytes;
}

}  // namespace tenon
