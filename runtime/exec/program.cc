#include "runtime/exec/program.h"

#include <algorithm>

#include "runtime/ops/shape.h"

namespace tenon {

Program::Program(std::shared_ptr<const Graph> graph)
    : graph_(std::move(graph)),
      last_reader_(graph_->facts.size(), -1),
      feeds_shapes_(graph_->facts.size()) {
  const std::vector<Node>& nodes = graph_->nodes;
  for (const ValueId value : graph_->outputs) last_reader_[value] = std::ssize(nodes);
  for (int64_t i = std::ssize(nodes); i-- > 0;) {
    const Node& node = nodes[i];
    const OpTraits traits = node.op->traits();
    const bool passes_on =
        traits.kind != OpKind::kDataDependent && node.op->As<Shape>() == nullptr &&
        std::ranges::any_of(node.outputs, [&](ValueId value) { return !!feeds_shapes_[value]; });
    for (int input = 0; input < node.inputs.size(); ++input) {
      const ValueId value = node.inputs[input];
      if (value == kNoValue) continue;
      last_reader_[value] = std::max(last_reader_[value], i);
      if (passes_on || std::ranges::count(traits.shape_inputs, input) > 0) {
        feeds_shapes_[value] = true;
      }
    }
  }
  entry_ = WithRoles(0, graph_->inputs);
}

Boundary Program::BoundaryAt(size_t node, const ValueIds& candidates) const {
  ValueIds live = candidates;
  std::erase_if(live,
                [&](ValueId value) { return last_reader_[value] < static_cast<int64_t>(node); });
  std::ranges::sort(live);
  return WithRoles(node, std::move(live));
}

Boundary Program::WithRoles(size_t node, ValueIds values) const {
  ValueIds deciding;
  if (node < graph_->nodes.size()) {
    const Node& next = graph_->nodes[node];
    const OpTraits traits = next.op->traits();
    if (traits.kind != OpKind::kDataDependent) {
      for (const int input : traits.shape_inputs) deciding.push_back(next.input(input));
    }
  }
  Boundary boundary = {node, std::move(values)};
  for (const ValueId value : boundary.values) {
    boundary.roles.push_back(std::ranges::count(deciding, value) > 0
                                 ? Boundary::Role::kDecidesNextShape
                             : feeds_shapes_[value] ? Boundary::Role::kFeedsShapes
                                                    : Boundary::Role::kData);
  }
  return boundary;
}

}  // namespace tenon
