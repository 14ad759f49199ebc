// How every pass works. The graph is built afresh, node by node, and a rule may put something else
// in each node's place, looking back at what has been built so far. So a pass takes linear time,
// its result is in order, every shape is checked again, and what it bypasses is dropped at the end.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/graph/builder.h"

namespace tenon {

// A node together with its attributes; false if there is no such node.
template <typename A>
struct Match {
  const Node* node = nullptr;
  const A* attributes = nullptr;

  explicit operator bool() const { return attributes != nullptr; }
  const A* operator->() const { return attributes; }
  const A& operator*() const { return *attributes; }
  ValueId input(size_t index) const { return node->input(index); }
};

class Rewriter;

// What stands for the node's outputs, or nothing to keep the node. Its inputs are already values of
// the new graph; of its outputs, only their number means anything.
using Replacement = std::optional<ValueIds>;
using Rule = absl::FunctionRef<Replacement(Rewriter&, const Node&)>;

class Rewriter : public GraphBuilder {
 public:
  static absl::StatusOr<Graph> Rewrite(Graph graph, Rule rule);

  // The node that computes `value`, if it is an A.
  template <typename A>
  Match<A> From(ValueId value) const {
    const Node* const node = producer(value);
    return {node, node == nullptr ? nullptr : node->op->As<A>()};
  }
  // The same, if nothing else reads `value`: replacing that node then repeats no work.
  template <typename A>
  Match<A> OnlyFrom(ValueId value) const {
    return HasOneReader(value) ? From<A>(value) : Match<A>{};
  }
  bool HasOneReader(ValueId value) const { return value != kNoValue && CountReaders(value) <= 1; }
  int CountReaders(ValueId value) const { return value < readers_.size() ? readers_[value] : 0; }

  // The node's operator on other inputs.
  ValueIds Repeat(const Node& node, const ValueIds& inputs);
  // The node's inputs with one changed.
  static ValueIds With(const Node& node, size_t index, ValueId value);

  std::vector<const Fact*> FactsOf(const ValueIds& values) const;
  // Of the node that the rule was called for, as it was before the pass.
  const Fact& OutputFact() const { return *output_fact_; }

 private:
  using GraphBuilder::GraphBuilder;

  std::vector<int> readers_;
  const Fact* output_fact_ = nullptr;
};

// For the usual case of a node with one output.
inline Replacement Just(ValueId value) { return ValueIds{value}; }

}  // namespace tenon
