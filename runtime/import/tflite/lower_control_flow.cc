// Operators that call other subgraphs. Constant arguments are copied into the callee, so that the
// weights that converters pass in as arguments can still be packed.
#include <limits>

#include "runtime/exec/control_flow.h"
#include "runtime/import/tflite/operators.h"
#include "runtime/ops/reshape.h"

namespace tenon::tflite {
namespace {

ValueIds Arguments(Lowering& n, int first) {
  ValueIds values;
  for (int i = first; i < n.input_count(); ++i) values.push_back(n.Raw(i));
  return values;
}

// Adds a subgraph's operators to `builder`.
absl::StatusOr<ValueIds> Call(Lowering& n, GraphBuilder& builder, int subgraph,
                              const ValueIds& arguments, size_t output_count) {
  TENON_RETURN_IF_ERROR(n.builder().status());
  TENON_RETURN_IF_ERROR(builder.status());
  TENON_ASSIGN_OR_RETURN(Scope callee,
                         Scope::Open(n.scope().import(), builder, subgraph, n.scope().depth() + 1));
  TENON_ASSIGN_OR_RETURN(ValueIds outputs, callee.Lower(arguments));
  if (outputs.size() != output_count) {
    return Invalid("subgraph ", subgraph, " gives ", outputs.size(), " outputs, not ",
                   output_count);
  }
  return outputs;
}

void WriteAll(Lowering& n, const absl::StatusOr<ValueIds>& values) {
  if (!n.Check(values.status())) return;
  for (int i = 0; i < n.output_count(); ++i) n.Write((*values)[i], i);
}

void CallInline(Lowering& n, int subgraph, const ValueIds& arguments) {
  WriteAll(n, Call(n, n.builder(), subgraph, arguments, n.output_count()));
}

ValueId AsScalar(GraphBuilder& builder, ValueId value) {
  const Fact& fact = builder.fact(value);
  if (fact.has_rank && fact.rank() == 0) return value;
  return builder.Add(Reshape{}, {value, builder.Integers({})});
}

absl::StatusOr<std::shared_ptr<Graph>> Finished(GraphBuilder builder, ValueIds outputs) {
  TENON_ASSIGN_OR_RETURN(Graph graph, std::move(builder).Finish(std::move(outputs)));
  return std::make_shared<Graph>(std::move(graph));
}

absl::StatusOr<std::shared_ptr<Graph>> Branch(Lowering& n, int subgraph,
                                              const ValueIds& arguments) {
  GraphBuilder branch(n.builder().allowance());
  ValueIds parameters;
  for (const ValueId argument : arguments) {
    const Fact& fact = n.fact(argument);
    parameters.push_back(fact.constant ? branch.Constant(*fact.constant) : branch.Input(fact));
  }
  TENON_ASSIGN_OR_RETURN(ValueIds outputs, Call(n, branch, subgraph, parameters, n.output_count()));
  return Finished(std::move(branch), std::move(outputs));
}

absl::StatusOr<ValueId> Condition(Lowering& n, GraphBuilder& builder, const ValueIds& state) {
  const int subgraph = n.options<schema::WhileOptions>().condition_subgraph();
  TENON_ASSIGN_OR_RETURN(const ValueIds outputs, Call(n, builder, subgraph, state, 1));
  return AsScalar(builder, outputs[0]);
}

// Makes `declared` stand for `found` as well. Returns whether it had to change.
bool Loosen(Fact& declared, const Fact& found) {
  if (!declared.has_rank) return false;
  if (!found.has_rank || found.rank() != declared.rank()) {
    declared = Fact::OfUnknownRank(declared.type);
    return true;
  }
  bool changed = false;
  for (int axis = 0; axis < declared.rank(); ++axis) {
    if (!declared.shape[axis].is_number() || declared.shape[axis] == found.shape[axis]) continue;
    declared.shape[axis] = Dim();
    changed = true;
  }
  return changed;
}

// Which of a WHILE's values its body changes, and which it only hands on.
struct LoopState {
  std::vector<int> carried;
  std::vector<int> captured;  // Not counting constants.
};

absl::StatusOr<LoopState> SortLoopState(Lowering& n, const ValueIds& initial) {
  TENON_ASSIGN_OR_RETURN(const schema::SubGraph* body,
                         At(n.scope().import().file.model().subgraphs(),
                            n.options<schema::WhileOptions>().body_subgraph(), "subgraph"));
  const int count = n.input_count();
  if (n.output_count() != count || Count(body->inputs()) != count ||
      Count(body->outputs()) != count) {
    return Invalid("the loop and its body must each take and give ", count, " values");
  }
  LoopState state;
  for (int i = 0; i < count; ++i) {
    if (body->inputs()->Get(i) != body->outputs()->Get(i)) {
      state.carried.push_back(i);
    } else if (!n.fact(initial[i]).constant) {
      state.captured.push_back(i);
    }
  }
  return state;
}

// Lowers the body for the first iteration's shapes, and again for looser ones while they change.
absl::StatusOr<std::shared_ptr<Graph>> LoopBody(Lowering& n, const ValueIds& initial,
                                                const LoopState& state) {
  std::vector<Fact> facts;
  for (const ValueId value : initial) facts.push_back(n.fact(value));
  while (true) {
    GraphBuilder body(n.builder().allowance());
    body.Input({.type = DataType::kInt64});
    body.Input({.type = DataType::kBool});
    ValueIds before(initial.size(), kNoValue);
    for (const int i : state.carried) before[i] = body.Input(facts[i]);
    for (const int i : state.captured) before[i] = body.Input(facts[i]);
    for (size_t i = 0; i < before.size(); ++i) {
      if (before[i] == kNoValue && facts[i].constant) before[i] = body.Constant(*facts[i].constant);
    }
    const int subgraph = n.options<schema::WhileOptions>().body_subgraph();
    TENON_ASSIGN_OR_RETURN(const ValueIds after, Call(n, body, subgraph, before, before.size()));

    bool changed = false;
    for (const int i : state.carried) changed |= Loosen(facts[i], body.fact(after[i]));
    if (changed && n.scope().import().problems.empty()) continue;
    TENON_ASSIGN_OR_RETURN(const ValueId goes_on, Condition(n, body, after));
    ValueIds outputs = {goes_on};
    for (const int i : state.carried) outputs.push_back(after[i]);
    return Finished(std::move(body), std::move(outputs));
  }
}

absl::StatusOr<ValueIds> AddLoop(Lowering& n) {
  ValueIds values = Arguments(n, 0);
  TENON_ASSIGN_OR_RETURN(const LoopState state, SortLoopState(n, values));
  if (state.carried.empty()) return Invalid("the body changes nothing, so the loop cannot end");
  TENON_ASSIGN_OR_RETURN(std::shared_ptr<Graph> body, LoopBody(n, values, state));
  TENON_ASSIGN_OR_RETURN(const ValueId starts, Condition(n, n.builder(), values));
  ValueIds operands = {AsScalar(n.builder(), n.Integers({std::numeric_limits<int64_t>::max()})),
                       starts};
  for (const int i : state.carried) operands.push_back(values[i]);
  for (const int i : state.captured) operands.push_back(values[i]);
  const int count = static_cast<int>(state.carried.size());
  const ValueIds last = n.builder().Add(Loop{std::move(body), count}, operands, count);
  for (int i = 0; i < count; ++i) values[state.carried[i]] = last[i];
  return values;
}

}  // namespace

void LowerIf(Lowering& n) {
  const auto& options = n.options<schema::IfOptions>();
  ValueIds operands = {AsScalar(n.builder(), n.Raw(0))};
  const ValueIds arguments = Arguments(n, 1);
  if (const std::optional<double> known = n.fact(operands[0]).Scalar()) {
    return CallInline(n, *known != 0 ? options.then_subgraph() : options.else_subgraph(),
                      arguments);
  }
  const auto then_branch = Branch(n, options.then_subgraph(), arguments);
  const auto else_branch = Branch(n, options.else_subgraph(), arguments);
  if (!n.Check(then_branch.status()) || !n.Check(else_branch.status())) return;
  for (const ValueId argument : arguments) {
    if (!n.fact(argument).constant) operands.push_back(argument);
  }
  WriteAll(n, n.builder().Add(If{*then_branch, *else_branch}, operands, n.output_count()));
}

void LowerWhile(Lowering& n) { WriteAll(n, AddLoop(n)); }

// A composite names a fused operator, and points at a subgraph that computes the same.
void LowerComposite(Lowering& n) {
  const schema::CompositeOptions* options = n.op().more_options_as_CompositeOptions();
  if (options == nullptr) return n.Fail(Invalid("the options are missing"));
  CallInline(n, options->decomposition_subgraph(), Arguments(n, 0));
}

}  // namespace tenon::tflite
