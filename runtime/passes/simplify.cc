#include <algorithm>

#include "runtime/exec/control_flow.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/slice.h"
#include "runtime/passes/passes.h"

namespace tenon {

Replacement Simplify(Rewriter& r, const Node& node) {
  const Fact& first = r.fact(node.inputs[0]);
  if (const If* choice = node.op->As<If>(); choice != nullptr && first.Scalar()) {
    return r.Inline(first.Scalar() != 0 ? *choice->then_branch : *choice->else_branch,
                    {node.inputs.begin() + 1, node.inputs.end()});
  }
  if (const Cast* cast = node.op->As<Cast>(); cast != nullptr && cast->to == first.type) {
    return Just(node.inputs[0]);
  }
  if (node.op->traits().kind == OpKind::kView && first.is_concrete() &&
      r.OutputFact().is_concrete() && r.OutputFact().shape == first.shape) {
    return Just(node.inputs[0]);
  }
  // With no steps to reverse it, a slice of the whole size is the whole.
  if (node.op->As<Slice>() != nullptr && first.has_rank && r.OutputFact().shape == first.shape) {
    const auto steps =
        node.input(4) == kNoValue ? std::vector<int64_t>() : r.fact(node.input(4)).Integers();
    if (steps && std::ranges::count(*steps, 1) == std::ssize(*steps)) return Just(node.inputs[0]);
  }
  return std::nullopt;
}

}  // namespace tenon
