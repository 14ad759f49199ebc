#include "runtime/exec/pack.h"

#include "absl/container/flat_hash_map.h"
#include "runtime/exec/control_flow.h"

namespace tenon {
namespace {

// Constants may still be parts of the model's file, which would stay in memory for their sake.
absl::Status CopySmallParts(Graph& graph) {
  absl::flat_hash_map<std::pair<const std::byte*, size_t>, Buffer> copies;
  std::vector<Buffer> originals;  // Their addresses must not be used again meanwhile.
  for (Fact& fact : graph.facts) {
    if (!fact.constant || !fact.constant->buffer().is_small_part()) continue;
    const Buffer& part = originals.emplace_back(fact.constant->buffer());
    const auto [copy, is_new] = copies.try_emplace({part.data(), part.size()});
    if (is_new) {
      TENON_ASSIGN_OR_RETURN(copy->second, Buffer::CopyOf(part.bytes()));
    }
    TENON_ASSIGN_OR_RETURN(fact.constant, OwnedTensor::Create(fact.constant->info(), copy->second));
  }
  return absl::OkStatus();
}

}  // namespace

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
  TENON_RETURN_IF_ERROR(CopySmallParts(graph));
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
