#include <algorithm>
#include <array>

#include "runtime/exec/control_flow.h"
#include "runtime/ops/binary.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/transpose.h"
#include "runtime/ops/unary.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

// Whether a graph holds what a pass looks for. Rebuilding one that does not would slow the load.
template <typename... A>
bool HasOp(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes, [](const Node& node) { return ((node.op->As<A>() != nullptr) || ...); });
}

template <DataType Type>
bool HasType(const Graph& graph) {
  return std::ranges::count(graph.facts, Type, &Fact::type) > 0;
}

struct Pass {
  const char* name;
  Replacement (*rule)(Rewriter&, const Node&);
  bool (*applies)(const Graph&);
};

constexpr std::array kPasses = {
    Pass{"shifting uint8 codes", ShiftUnsignedCodes, HasType<DataType::kUint8>},
    Pass{"moving transposes", SinkTransposes, HasOp<Transpose>},
    Pass{"moving dequantisation", SinkDequantize, HasOp<Dequantize>},
    Pass{"fusing quantised operators", FuseQuantized, HasOp<Quantize, Dequantize>},
    Pass{"fusing dynamic quantisation", FuseDynamicQuantization, HasOp<DynamicQuantize>},
    Pass{"folding quantised constants", FoldDequantize, HasOp<Dequantize>},
    Pass{"fusing formulas", FuseFormulas, HasOp<Unary, Normalize>},
    Pass{"fusing attention", FuseAttention, HasOp<Softmax>},
    Pass{"fusing into products", FuseIntoProducts, HasOp<Unary, Binary, Pad>},
};

absl::StatusOr<std::shared_ptr<Graph>> OptimizeSubgraph(const Graph& graph) {
  TENON_ASSIGN_OR_RETURN(Graph optimized, Optimize(graph));
  return std::make_shared<Graph>(std::move(optimized));
}

absl::Status OptimizeSubgraphs(Node& node) {
  if (const If* choice = node.op->As<If>()) {
    TENON_ASSIGN_OR_RETURN(auto then_branch, OptimizeSubgraph(*choice->then_branch));
    TENON_ASSIGN_OR_RETURN(auto else_branch, OptimizeSubgraph(*choice->else_branch));
    node.op = MakeOp(If{std::move(then_branch), std::move(else_branch)});
  } else if (const Loop* loop = node.op->As<Loop>()) {
    TENON_ASSIGN_OR_RETURN(auto body, OptimizeSubgraph(*loop->body));
    node.op = MakeOp(Loop{std::move(body), loop->carried_count});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Graph> Optimize(Graph graph) {
  TENON_ASSIGN_OR_RETURN(graph,
                         Within(Rewriter::Rewrite(std::move(graph), Simplify), "simplifying"));
  TENON_ASSIGN_OR_RETURN(graph, Within(WidenShortFloats(std::move(graph)), "widening floats"));
  for (const Pass& pass : kPasses) {
    if (!pass.applies(graph)) continue;
    TENON_ASSIGN_OR_RETURN(graph,
                           Within(Rewriter::Rewrite(std::move(graph), pass.rule), pass.name));
  }
  for (Node& node : graph.nodes) {
    TENON_RETURN_IF_ERROR(Within(OptimizeSubgraphs(node), node.Describe()));
  }
  return graph;
}

}  // namespace tenon
