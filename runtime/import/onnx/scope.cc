#include "runtime/import/onnx/scope.h"

#include <algorithm>

#include "runtime/import/onnx/operators.h"

namespace tenon::onnx {
namespace {

// Of subgraphs and function calls together.
constexpr int kMaxScopeDepth = 64;

}  // namespace

Scope::Scope(ImportState& state, GraphBuilder& builder)
    : state_(&state),
      builder_(&builder),
      misfits_(&state.problems),
      opsets_(&state.model.opsets),
      call_attributes_(std::make_shared<const Attributes>()) {}

Scope Scope::Inner(GraphBuilder& builder, Problems* misfits) const {
  Scope inner(*state_, builder);
  inner.misfits_ = misfits != nullptr ? misfits : misfits_;
  inner.opsets_ = opsets_;
  inner.call_attributes_ = call_attributes_;
  inner.depth_ = depth_ + 1;
  inner.absent_ = absent_;
  return inner;
}

ValueId Scope::Lookup(const std::string& name) {
  const auto [entry, is_new] = values_.emplace(name, kNoValue);
  if (!is_new) return entry->second;
  if (const auto found = graph_->initializers.find(name); found == graph_->initializers.end()) {
    problems().Add("value", name, Invalid("nothing defines it"));
  } else if (!found->second.ok()) {
    problems().Add("initializer", name, found->second.status());
  } else {
    entry->second = builder_->Constant(*found->second);
  }
  return entry->second;
}

ValueIds Scope::Lower(const GraphDef& graph) {
  graph_ = &graph;
  ValueIds outputs(graph.outputs.size(), kNoValue);
  if (state_->nodes_left < 0) return outputs;
  state_->nodes_left -= std::ssize(graph.nodes);
  if (depth_ > kMaxScopeDepth) {
    problems().Add("", "",
                   Invalid("functions call themselves, or nest over ", kMaxScopeDepth, " deep"));
    state_->nodes_left = -1;
  } else if (state_->nodes_left < 0) {
    problems().Add("", "", Exhausted("its functions and loops unfold into too many nodes"));
  }
  if (state_->nodes_left < 0) return outputs;

  for (const NodeDef& node : graph.nodes) {
    const ValueIds results = LowerNode(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Define(node.outputs[i], i < results.size() ? results[i] : kNoValue);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Lookup(graph.outputs[i].name);
  return outputs;
}

ValueIds Scope::LowerNode(const NodeDef& node) {
  NodeContext::InputList inputs;
  for (const std::string& name : node.inputs) {
    const bool absent = name.empty() || IsAbsent(name);
    inputs.push_back(absent ? std::nullopt : std::optional(Lookup(name)));
  }
  const bool follows_failure = std::ranges::count(inputs, std::optional(kNoValue)) > 0;

  const std::string op = node.QualifiedOp();
  const auto lowering = AllOperators().find(op);
  const auto function = state_->model.functions.find({node.domain, node.op, node.overload});
  const bool is_call = function != state_->model.functions.end();
  if (!is_call && lowering == AllOperators().end()) {
    problems().AddUnsupportedOperator(op);
    state_->met_private_operator |= IsPrivateToAnEngine(node);
    return {};
  }
  const absl::StatusOr<int64_t> opset = is_call ? int64_t{0} : CheckOpset(node, *opsets_);
  if (!opset.ok()) {
    problems().Add("", "", opset.status());
    return {};
  }

  builder_->SetNodeName(node.name);
  if (follows_failure) builder_->Fail(absl::AbortedError(""));
  NodeContext context(*this, node, std::move(inputs), *opset, *call_attributes_);
  ValueIds outputs = is_call ? Call(function->second, context) : lowering->second(context);
  context.RefuseUnread();
  for (int i = static_cast<int>(outputs.size()); i < context.output_count(); ++i) {
    if (context.WantsOutput(i)) builder_->Fail(Unsupported("unsupported output ", i));
  }
  const absl::Status status = builder_->TakeStatus();
  if (status.ok()) return outputs;
  if (!context.refused() && !absl::IsAborted(status)) {
    (absl::IsInvalidArgument(status) ? *misfits_ : problems()).Add(op, node.name, status);
  }
  return {};
}

ValueIds Scope::Call(const FunctionDef& function, NodeContext& call) {
  Scope body = Inner(*builder_);
  if (!function.opsets.empty()) body.opsets_ = &function.opsets;
  auto attributes = std::make_shared<Attributes>(function.attribute_defaults);
  for (const std::string& name : function.attribute_names) {
    const Attribute* passed = call.Find(name);
    if (passed == nullptr) continue;
    if (std::holds_alternative<std::shared_ptr<const GraphDef>>(*passed)) {
      call.Refuse(Unsupported("unsupported subgraph in a function's attribute ", Quoted(name)));
    }
    (*attributes)[name] = *passed;
  }
  body.call_attributes_ = std::move(attributes);

  // The body's nodes report their own errors.
  const absl::Status earlier = builder_->TakeStatus();
  body.absent_.clear();
  for (int i = 0; i < function.body.inputs.size(); ++i) {
    const std::string& name = function.body.inputs[i].name;
    if (call.HasInput(i)) {
      body.Define(name, call.Input(i));
    } else {
      body.absent_.insert(name);
    }
  }
  ValueIds outputs = body.Lower(function.body);
  builder_->Fail(earlier);
  return outputs;
}

}  // namespace tenon::onnx
