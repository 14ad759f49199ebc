// Makes a graph node by node, checking shapes and folding constants as it goes, so that importers
// and passes can ask what is known of any value so far.
//
// The first error sticks: later calls return kNoValue, whose fact has no rank. So a lowering reads
// as plain arithmetic, and its caller looks at status() once.
//
//   ValueId squares = b.Add(Binary{BinaryKind::kMul}, {x, x});
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/graph.h"

namespace tenon {

class GraphBuilder {
 public:
  explicit GraphBuilder(
      std::shared_ptr<FoldAllowance> allowance = std::make_shared<FoldAllowance>()) {
    graph_.allowance = std::move(allowance);
  }
  // For the builder of a subgraph.
  const std::shared_ptr<FoldAllowance>& allowance() const { return graph_.allowance; }

  // Each dimension of `fact` that is not a number gets a symbol of its own.
  ValueId Input(const Fact& fact);
  ValueId Constant(OwnedTensor tensor);
  // An int64 vector.
  ValueId Integers(const std::vector<int64_t>& values);
  // Of rank 0.
  ValueId Scalar(DataType type, double value);

  template <typename Attributes>
  ValueId Add(Attributes attributes, const ValueIds& inputs) {
    return AddOp(MakeOp(std::move(attributes)), inputs, 1)[0];
  }
  template <typename Attributes>
  ValueIds Add(Attributes attributes, const ValueIds& inputs, int output_count) {
    return AddOp(MakeOp(std::move(attributes)), inputs, output_count);
  }
  ValueIds AddOp(OpPtr op, const ValueIds& inputs, int output_count);

  // Adds a copy of `graph` that reads `inputs`, and returns its outputs.
  ValueIds Inline(const Graph& graph, const ValueIds& inputs);

  // Both stay valid as the graph grows.
  const Fact& fact(ValueId value) const;
  // Null for an input or a constant.
  const Node* producer(ValueId value) const;

  // Names the nodes added from now on.
  void SetNodeName(std::string name) { node_name_ = std::move(name); }

  // Records an error, unless there is one. Returns kNoValue.
  ValueId Fail(const absl::Status& status);
  const absl::Status& status() const { return status_; }
  // Clears the error, for an importer that goes on to find the others.
  absl::Status TakeStatus() { return std::exchange(status_, absl::OkStatus()); }

  absl::StatusOr<Graph> Finish(ValueIds outputs) &&;

 private:
  ValueId NewValue(Fact fact, const Node* producer);
  absl::StatusOr<std::vector<Fact>> Apply(const Op& op, const ValueIds& inputs, int output_count);

  Graph graph_;
  std::deque<Node> nodes_;
  std::vector<const Node*> producers_;
  std::string node_name_;
  absl::Status status_;
  Symbol next_symbol_ = 1;
};

}  // namespace tenon
