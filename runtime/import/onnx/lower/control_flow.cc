#include "runtime/exec/control_flow.h"

#include <algorithm>

#include "runtime/import/onnx/operators.h"
#include "runtime/import/onnx/scope.h"
#include "runtime/ops/require.h"

namespace tenon::onnx {
namespace {

using Subgraph = std::shared_ptr<const GraphDef>;

// Stops the node without a report, for its subgraph has made one.
ValueIds GiveUp(NodeContext& n) {
  n.builder().Fail(absl::AbortedError(""));
  return {};
}

// What subgraphs read of the scope around them.
class Captures {
 public:
  Captures(Scope& outer, std::initializer_list<const GraphDef*> graphs) : outer_(outer) {
    for (const GraphDef* graph : graphs) {
      for (const std::string& name : graph->captures) {
        if (!outer.IsAbsent(name)) values_[name] = outer.Lookup(name);
      }
    }
  }

  // `leading`, then those that must be passed in.
  ValueIds Arguments(ValueIds leading) const {
    for (const auto& [name, value] : values_) {
      if (!outer_.builder().fact(value).constant) leading.push_back(value);
    }
    return leading;
  }

  // For a scope with a builder of its own, these are its next inputs.
  void DefineIn(Scope& inner) const {
    GraphBuilder& builder = inner.builder();
    for (const auto& [name, value] : values_) {
      const Fact& fact = outer_.builder().fact(value);
      if (&builder == &outer_.builder() || value == kNoValue) {
        inner.Define(name, value);
      } else {
        inner.Define(name, fact.constant ? builder.Constant(*fact.constant) : builder.Input(fact));
      }
    }
  }

 private:
  Scope& outer_;
  std::map<absl::string_view, ValueId> values_;
};

std::shared_ptr<Graph> FinishSubgraph(GraphBuilder& builder, ValueIds outputs) {
  absl::StatusOr<Graph> graph = std::move(builder).Finish(std::move(outputs));
  return graph.ok() ? std::make_shared<Graph>(*std::move(graph)) : nullptr;
}

struct Branch {
  std::shared_ptr<Graph> graph;  // Null if it failed.
  Problems misfits;
};

Branch LowerBranch(NodeContext& n, const GraphDef& source, const Captures& captures) {
  Branch branch;
  GraphBuilder builder(n.builder().allowance());
  Scope scope = n.scope().Inner(builder, &branch.misfits);
  captures.DefineIn(scope);
  branch.graph = FinishSubgraph(builder, scope.Lower(source));
  return branch;
}

// Exporters write branches for ranks that the declared inputs never have. Such a model loads with
// the other branch alone, and a run that would take this one gets its error.
ValueIds InlineOnly(NodeContext& n, const Graph& graph, const Captures& captures, ValueId is_taken,
                    const absl::Status& otherwise) {
  ValueIds outputs = n.builder().Inline(graph, captures.Arguments({}));
  for (ValueId& output : outputs) output = n.Add(Require{otherwise}, {output, is_taken});
  return outputs;
}

ValueIds LowerIf(NodeContext& n) {
  const auto then_source = n.Required<Subgraph>("then_branch");
  const auto else_source = n.Required<Subgraph>("else_branch");
  const ValueId condition = n.Input(0);
  if (!then_source || !else_source) return {};
  for (const Subgraph& source : {then_source, else_source}) {
    if (!source->inputs.empty() || source->outputs.size() != n.output_count()) {
      n.Refuse(Invalid("each branch must take no inputs and give ", n.output_count(), " outputs"));
      return {};
    }
  }
  if (const std::optional<double> known = n.fact(condition).Scalar()) {
    const GraphDef& taken = *known != 0 ? *then_source : *else_source;
    Scope scope = n.scope().Inner(n.builder());
    Captures(n.scope(), {&taken}).DefineIn(scope);
    return scope.Lower(taken);
  }

  const Captures captures(n.scope(), {then_source.get(), else_source.get()});
  const Branch first = LowerBranch(n, *then_source, captures);
  const Branch second = LowerBranch(n, *else_source, captures);
  if (std::ranges::count(captures.Arguments({}), kNoValue) > 0) return GiveUp(n);
  if (first.graph && second.graph) {
    return n.builder().Add(If{first.graph, second.graph}, captures.Arguments({condition}),
                           n.output_count());
  }
  if (first.graph && !second.misfits.empty()) {
    return InlineOnly(n, *first.graph, captures, condition, second.misfits.ToStatus());
  }
  if (second.graph && !first.misfits.empty()) {
    return InlineOnly(n, *second.graph, captures, n.Apply(UnaryKind::kNot, condition),
                      first.misfits.ToStatus());
  }
  for (const Branch* branch : {&first, &second}) {
    if (!branch->misfits.empty()) n.builder().Fail(branch->misfits.ToStatus());
  }
  return GiveUp(n);
}

// Forgets what `fact` says of its shape and `next` does not. Returns whether it changed.
bool Loosen(Fact& fact, const Fact& next) {
  if (!fact.has_rank) return false;
  if (!next.has_rank || next.rank() != fact.rank()) {
    fact = Fact::OfUnknownRank(fact.type);
    return true;
  }
  bool changed = false;
  for (int i = 0; i < fact.rank(); ++i) {
    if (!fact.shape[i].is_number() || fact.shape[i] == next.shape[i]) continue;
    fact.shape[i] = Dim();
    changed = true;
  }
  return changed;
}

std::shared_ptr<Graph> LowerLoopBody(NodeContext& n, const GraphDef& source,
                                     const std::vector<Fact>& carried, const Captures& captures) {
  GraphBuilder builder(n.builder().allowance());
  Formulas formulas(builder);
  Scope scope = n.scope().Inner(builder);
  for (int i = 0; i < 2; ++i) {
    const ValueDef& declared = source.inputs[i];
    const ValueId scalar = builder.Input({.type = i == 0 ? DataType::kInt64 : DataType::kBool});
    const bool is_vector = declared.fact.ok() && declared.fact->rank() == 1;
    scope.Define(declared.name, is_vector ? formulas.Unsqueezed(scalar, {0}) : scalar);
  }
  for (size_t i = 0; i < carried.size(); ++i) {
    scope.Define(source.inputs[2 + i].name, builder.Input(carried[i]));
  }
  captures.DefineIn(scope);
  ValueIds outputs = scope.Lower(source);
  if (std::ranges::count(outputs, kNoValue) > 0) return nullptr;
  outputs[0] = formulas.AsScalar(outputs[0]);
  n.builder().Fail(Within(builder.status(), "its body's condition"));
  return FinishSubgraph(builder, std::move(outputs));
}

ValueIds LowerLoop(NodeContext& n) {
  const auto source = n.Required<Subgraph>("body");
  ValueIds inputs = {
      n.HasInput(0) ? n.AsScalar(n.Input(0)) : n.Integer(kToEnd),
      n.HasInput(1) ? n.AsScalar(n.Input(1)) : n.builder().Scalar(DataType::kBool, 1)};
  std::vector<Fact> carried;
  for (const ValueId value : n.InputsFrom(2)) {
    inputs.push_back(value);
    carried.push_back(n.fact(value));
  }
  if (!source) return {};
  if (source->inputs.size() != inputs.size() || source->outputs.size() <= carried.size()) {
    n.Refuse(Invalid("its body does not fit its ", carried.size(), " carried values"));
    return {};
  }
  const Captures captures(n.scope(), {source.get()});
  if (!n.builder().status().ok()) {
    // Only to learn what else is unsupported: with no inputs, nothing can misfit.
    GraphBuilder unused(n.builder().allowance());
    Scope scope = n.scope().Inner(unused);
    for (const ValueDef& input : source->inputs) scope.Define(input.name, kNoValue);
    captures.DefineIn(scope);
    scope.Lower(*source);
    return {};
  }

  // The body is lowered for ever looser shapes, until they cover what it gives back.
  std::shared_ptr<Graph> body;
  for (bool changed = true; changed;) {
    body = LowerLoopBody(n, *source, carried, captures);
    if (!body || std::ranges::count(captures.Arguments({}), kNoValue) > 0) return GiveUp(n);
    changed = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      changed |= Loosen(carried[i], body->facts[body->outputs[1 + i]]);
    }
  }
  return n.builder().Add(Loop{body, static_cast<int>(carried.size())}, captures.Arguments(inputs),
                         static_cast<int>(source->outputs.size()) - 1);
}

}  // namespace

OperatorTable ControlFlowOperators() {
  return {
      {"If", LowerIf},
      {"Loop", LowerLoop},
  };
}

}  // namespace tenon::onnx
