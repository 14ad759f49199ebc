#include <array>

#include "runtime/exec/control_flow.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

struct Pass {
  const char* name;
  Replacement (*rule)(Rewriter&, const Node&);
};

constexpr std::array kPasses = {
    Pass{"shifting uint8 codes", ShiftUnsignedCodes},
    Pass{"moving transposes", SinkTransposes},
    Pass{"moving dequantisation", SinkDequantize},
    Pass{"fusing quantised operators", FuseQuantized},
    Pass{"fusing dynamic quantisation", FuseDynamicQuantization},
    Pass{"folding quantised constants", FoldDequantize},
    Pass{"fusing formulas", FuseFormulas},
    Pass{"fusing into products", FuseIntoProducts},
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
    TENON_ASSIGN_OR_RETURN(graph,
                           Within(Rewriter::Rewrite(std::move(graph), pass.rule), pass.name));
  }
  for (Node& node : graph.nodes) {
    TENON_RETURN_IF_ERROR(Within(OptimizeSubgraphs(node), node.Describe()));
  }
  return graph;
}

}  // namespace tenon
