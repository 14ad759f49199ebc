#include "runtime/passes/rewrite.h"

namespace tenon {

absl::StatusOr<Graph> Rewriter::Rewrite(Graph graph, Rule rule) {
  Rewriter rewriter(graph.allowance);
  const std::vector<int> readers = graph.CountUses();
  ValueIds copies(graph.facts.size(), kNoValue);
  const auto define = [&](ValueId original, ValueId copy) {
    copies[original] = copy;
    if (rewriter.readers_.size() <= copy) rewriter.readers_.resize(copy + 1);
    rewriter.readers_[copy] += readers[original];
  };
  const auto translate = [&](ValueIds& values) {
    for (ValueId& value : values) {
      if (value == kNoValue) continue;
      if (copies[value] == kNoValue) define(value, rewriter.Constant(*graph.facts[value].constant));
      value = copies[value];
    }
  };
  for (const ValueId input : graph.inputs) define(input, rewriter.Input(graph.facts[input]));
  for (Node& node : graph.nodes) {
    translate(node.inputs);
    rewriter.SetNodeName(node.name);
    rewriter.output_fact_ = &graph.facts[node.outputs[0]];
    Replacement outputs = rule(rewriter, node);
    if (!outputs) outputs = rewriter.Repeat(node, node.inputs);
    TENON_RETURN_IF_ERROR(Within(rewriter.status(), node.Describe()));
    for (size_t i = 0; i < outputs->size(); ++i) define(node.outputs[i], (*outputs)[i]);
  }
  translate(graph.outputs);
  return std::move(rewriter).Finish(graph.outputs);
}

ValueIds Rewriter::Repeat(const Node& node, const ValueIds& inputs) {
  return AddOp(node.op, inputs, static_cast<int>(node.outputs.size()));
}

ValueIds Rewriter::With(const Node& node, size_t index, ValueId value) {
  ValueIds inputs = node.inputs;
  if (inputs.size() <= index) inputs.resize(index + 1, kNoValue);
  inputs[index] = value;
  return inputs;
}

std::vector<const Fact*> Rewriter::FactsOf(const ValueIds& values) const {
  std::vector<const Fact*> facts;
  for (const ValueId value : values) facts.push_back(value == kNoValue ? nullptr : &fact(value));
  return facts;
}

}  // namespace tenon
