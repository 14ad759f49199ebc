// Lowers the nodes of one graph, subgraph or function call, and knows its values by name.
#pragma once

#include <memory>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "runtime/graph/builder.h"
#include "runtime/import/onnx/model.h"
#include "runtime/import/problems.h"

namespace tenon::onnx {

class NodeContext;

// What all the scopes of a model share.
struct ImportState {
  const ModelDef& model;
  Problems problems;
  // Functions and loop bodies are lowered more than once, which must not grow without bound.
  int64_t nodes_left = 0;
  bool met_private_operator = false;
};

// kNoValue stands for a value that a failed node would have given. Its readers fail silently.
class Scope {
 public:
  Scope(ImportState& state, GraphBuilder& builder);

  // A scope for a subgraph of this one, which adds to `builder`. Operands that do not fit their
  // operators are reported to `misfits`, if there is one.
  Scope Inner(GraphBuilder& builder, Problems* misfits = nullptr) const;

  GraphBuilder& builder() const { return *builder_; }
  Problems& problems() const { return state_->problems; }

  // The name must outlive the scope.
  void Define(absl::string_view name, ValueId value) { values_[name] = value; }
  ValueId Lookup(const std::string& name);
  // Whether it is an input of the function that its call leaves out.
  bool IsAbsent(absl::string_view name) const { return absent_.contains(name); }

  // Gives the outputs, once the inputs and captures are defined.
  ValueIds Lower(const GraphDef& graph);

 private:
  ValueIds LowerNode(const NodeDef& node);
  ValueIds Call(const FunctionDef& function, NodeContext& call);

  ImportState* state_;
  GraphBuilder* builder_;
  Problems* misfits_;
  const Opsets* opsets_;
  std::shared_ptr<const Attributes> call_attributes_;
  int depth_ = 0;
  const GraphDef* graph_ = nullptr;
  absl::flat_hash_map<absl::string_view, ValueId> values_;
  std::set<absl::string_view> absent_;
};

}  // namespace tenon::onnx
