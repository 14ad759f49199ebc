// The one format-neutral IR: values, each written once, and nodes in an order that they can run in.
// GraphBuilder makes graphs, so the facts always agree with the operators' shape rules.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "runtime/graph/fold_allowance.h"
#include "runtime/graph/op.h"

namespace tenon {

using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;
inline constexpr ValueId kNoValue = -1;  // An optional input that is absent.

struct Node {
  std::string name;  // From the file, for errors and profiles. Several nodes may share one.
  OpPtr op;
  ValueIds inputs;
  ValueIds outputs;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  // "Conv 'block1/conv'"
  std::string Describe() const;
};

struct Graph {
  // By ValueId. A value is an input, a constant, or the output of one node.
  std::deque<Fact> facts;
  std::vector<Node> nodes;
  ValueIds inputs;
  ValueIds outputs;
  std::shared_ptr<FoldAllowance> allowance;

  std::vector<const Fact*> FactsOf(const ValueIds& values) const;
  // By ValueId: how many node inputs and graph outputs read it.
  std::vector<int> CountUses() const;
  // Drops the nodes and constants that no output depends on.
  void RemoveUnused();
};

}  // namespace tenon
