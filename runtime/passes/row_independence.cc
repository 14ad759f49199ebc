#include "runtime/passes/row_independence.h"

#include <algorithm>

#include "runtime/graph/infer.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/shape.h"

namespace tenon {
namespace {

constexpr Symbol kRows = 1;
constexpr int kNoRowAxis = -1;
constexpr int kTangledRows = -2;

int RowAxisOf(const Dims& shape) {
  int axis = kNoRowAxis;
  for (int i = 0; i < shape.size(); ++i) {
    const int degree = shape[i].Degree(kRows);
    if (degree > 0) axis = degree == 1 && axis == kNoRowAxis ? i : kTangledRows;
  }
  return axis;
}

// Whether the contents depend on how many rows there are.
bool CountsRows(const Fact& fact) {
  return fact.elements && RowAxisOf(*fact.elements) != kNoRowAxis;
}

// The count of rows may go into shapes, and shape arithmetic as long as it can be followed. In
// data, or lost among unknown elements, it would let one request's answer depend on the others.
bool KeepsRowCountInShapes(const Op& op, const OpTraits& traits, Facts inputs,
                           std::span<const Fact> outputs) {
  const bool copies = !traits.copied_inputs.empty();
  const auto is_followed = [&](const Fact& output) {
    return output.constant ||
           (output.elements && (copies || std::ranges::all_of(*output.elements, &Dim::is_known)));
  };
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs.has(i) || !CountsRows(inputs[i])) continue;
    if (std::ranges::count(traits.shape_inputs, i) == 0) {
      if (!std::ranges::all_of(outputs, is_followed)) return false;
      continue;
    }
    const bool tiles = op.As<Tile>() != nullptr;
    if (traits.kind != OpKind::kView && op.As<Expand>() == nullptr && !tiles) return false;
    const int row_axis = RowAxisOf(outputs[0].shape);
    if (row_axis < 0) return false;
    if (tiles && RowAxisOf(inputs[0].shape) == kNoRowAxis && inputs[0].shape[row_axis] != 1) {
      return false;
    }
  }
  return true;
}

bool KeepsRows(const Op& op, const OpTraits& traits, Facts inputs, std::span<const Fact> outputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    const int axis = inputs.has(i) ? RowAxisOf(inputs[i].shape) : kNoRowAxis;
    if (axis == kNoRowAxis) continue;
    if (axis == kTangledRows || std::ranges::count(traits.shape_inputs, i) > 0 ||
        std::ranges::any_of(outputs, [](const Fact& fact) { return RowAxisOf(fact.shape) < 0; })) {
      return false;
    }
    if (traits.kind == OpKind::kView) {
      // Each row's elements stay together only if as many come before the axis as did.
      const Dims& shape = outputs[0].shape;
      if (Product(inputs[0].shape, 0, axis) != Product(shape, 0, RowAxisOf(shape))) return false;
    } else if (traits.kind != OpKind::kElementwise && !op.KeepsRowsApart(inputs, i, axis)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool HasIndependentRows(const Graph& original) {
  Graph graph = {.facts = original.facts};
  Symbol next_symbol = kRows + 1;
  const auto define = [&](ValueId value, Fact fact) {
    for (Dim& dim : fact.shape) {
      if (!dim.is_known()) dim = Dim::Of(next_symbol++);
    }
    graph.facts[value] = std::move(fact);
  };
  for (const ValueId input : original.inputs) {
    Fact fact = Fact::Of(original.facts[input].info());
    if (fact.rank() == 0 || fact.shape[0].is_number()) return false;
    fact.shape[0] = Dim::Of(kRows);
    define(input, std::move(fact));
  }
  for (const Node& node : original.nodes) {
    const std::vector<const Fact*> inputs = graph.FactsOf(node.inputs);
    const OpTraits traits = node.op->traits();
    auto outputs = InferOutputs(*node.op, inputs, static_cast<int>(node.outputs.size()));
    if (!outputs.ok() || !std::ranges::all_of(*outputs, &Fact::has_rank) ||
        !KeepsRowCountInShapes(*node.op, traits, inputs, *outputs) ||
        (node.op->As<Shape>() == nullptr && !KeepsRows(*node.op, traits, inputs, *outputs))) {
      return false;
    }
    for (size_t i = 0; i < outputs->size(); ++i) define(node.outputs[i], std::move((*outputs)[i]));
  }
  return !original.inputs.empty() && std::ranges::all_of(original.outputs, [&](ValueId output) {
    const Dims& shape = graph.facts[output].shape;
    return RowAxisOf(shape) == 0 && shape[0] == Dim::Of(kRows);
  });
}

}  // namespace tenon
