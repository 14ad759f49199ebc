#include "runtime/graph/graph.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/escaping.h"

namespace tenon {

std::string Node::Describe() const {
  if (name.empty()) return op->traits().name;
  return absl::StrCat(op->traits().name, " '", absl::Utf8SafeCHexEscape(name), "'");
}

std::vector<const Fact*> Graph::FactsOf(const ValueIds& values) const {
  std::vector<const Fact*> found;
  found.reserve(values.size());
  for (const ValueId value : values) found.push_back(value == kNoValue ? nullptr : &facts[value]);
  return found;
}

std::vector<int> Graph::CountUses() const {
  std::vector<int> uses(facts.size());
  for (const ValueId value : outputs) ++uses[value];
  for (const Node& node : nodes) {
    for (const ValueId value : node.inputs) {
      if (value != kNoValue) ++uses[value];
    }
  }
  return uses;
}

void Graph::RemoveUnused() {
  std::vector<int> uses = CountUses();
  for (size_t i = nodes.size(); i-- > 0;) {
    Node& node = nodes[i];
    if (std::ranges::any_of(node.outputs, [&](ValueId value) { return uses[value] > 0; })) continue;
    for (const ValueId value : node.inputs) {
      if (value != kNoValue) --uses[value];
    }
    node.op = nullptr;
  }
  std::erase_if(nodes, [](const Node& node) { return node.op == nullptr; });
  for (size_t value = 0; value < facts.size(); ++value) {
    if (uses[value] == 0) facts[value].constant.reset();
  }
}

}  // namespace tenon
