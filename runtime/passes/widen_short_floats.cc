#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runtime/exec/control_flow.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/quantize.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

bool IsShortFloat(DataType type) { return IsFloat(type) && SizeOf(type) == 2; }

}  // namespace

absl::StatusOr<Graph> WidenShortFloats(Graph graph) {
  if (std::ranges::none_of(graph.facts, IsShortFloat, &Fact::type)) return graph;
  // A result stays in float32 for the next operator; only the file's own casts round it.
  absl::flat_hash_map<ValueId, ValueId> wide_forms;
  const auto widen = [&](Rewriter& r, const Node& node) -> Replacement {
    const Op& op = *node.op;
    if (op.As<Cast>() || op.As<Quantize>() || !SubgraphsOf(op).empty()) return std::nullopt;
    ValueIds inputs = node.inputs;
    for (ValueId& input : inputs) {
      if (!IsShortFloat(r.fact(input).type)) continue;
      const auto [entry, is_new] = wide_forms.try_emplace(input);
      if (is_new) entry->second = r.Add(Cast{DataType::kFloat32}, {input});
      input = entry->second;
    }
    ValueIds outputs = r.Repeat(node, inputs);
    const std::vector<const Fact*> narrow_inputs = r.FactsOf(node.inputs);
    for (int i = 0; i < outputs.size(); ++i) {
      const DataType type = op.OutputType(i, narrow_inputs);
      if (type == r.fact(outputs[i]).type) continue;
      const ValueId narrow = r.Add(Cast{type}, {outputs[i]});
      wide_forms[narrow] = std::exchange(outputs[i], narrow);
    }
    return outputs;
  };
  return Rewriter::Rewrite(std::move(graph), widen);
}

}  // namespace tenon
