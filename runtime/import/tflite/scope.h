// One subgraph of a file on its way into a graph: which value each of its tensors holds so far.
#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "runtime/graph/builder.h"
#include "runtime/import/problems.h"
#include "runtime/import/tflite/tensor_spec.h"

namespace tenon::tflite {

// What all the subgraphs of one import share.
struct Import {
  ModelFile file;
  Problems problems;
};

class Scope {
 public:
  // `depth` counts the subgraphs around this one.
  static absl::StatusOr<Scope> Open(Import& import, GraphBuilder& builder, int64_t subgraph,
                                    int depth);

  Import& import() const { return *import_; }
  GraphBuilder& builder() const { return *builder_; }
  const schema::SubGraph& subgraph() const { return *subgraph_; }
  int depth() const { return depth_; }

  // Stays valid as long as the scope.
  absl::StatusOr<const TensorSpec*> Spec(int32_t tensor);
  // The value last assigned, or else a constant's contents or a variable's first state.
  absl::StatusOr<ValueId> Value(int32_t tensor);
  bool IsAssigned(int32_t tensor) const { return values_.contains(tensor); }
  // The value must have the tensor's type.
  absl::Status Assign(int32_t tensor, ValueId value);

  // Adds the subgraph's operators to the graph, and gives its outputs. An operator that cannot be
  // lowered goes into the import's problems, and the search for others goes on.
  absl::StatusOr<ValueIds> Lower(const ValueIds& inputs);

 private:
  Scope(Import& import, GraphBuilder& builder, const schema::SubGraph& subgraph, int depth)
      : import_(&import), builder_(&builder), subgraph_(&subgraph), depth_(depth) {}
  void LowerOperator(const schema::Operator& op);
  void AssignStandIn(int32_t tensor);

  Import* import_;
  GraphBuilder* builder_;
  const schema::SubGraph* subgraph_;
  int depth_;
  absl::flat_hash_map<int32_t, std::unique_ptr<TensorSpec>> specs_;
  absl::flat_hash_map<int32_t, ValueId> values_;
};

}  // namespace tenon::tflite
