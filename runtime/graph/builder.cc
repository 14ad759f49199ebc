#include "runtime/graph/builder.h"

#include <algorithm>

#include "runtime/graph/infer.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// Shape arithmetic is folded whatever is left of the allowance.
constexpr size_t kAlwaysBytes = kMaxSymbolicElements * sizeof(int64_t);

size_t ConstantBytes(const Fact* fact) {
  return fact != nullptr && fact->constant ? fact->constant->bytes().size() : 0;
}

}  // namespace

ValueId GraphBuilder::Input(const Fact& fact) {
  Fact input = Fact::Of(fact.info());
  input.has_rank = fact.has_rank;
  graph_.inputs.push_back(NewValue(std::move(input), nullptr));
  TensorShape least = fact.sizes();
  std::ranges::replace(least, kDynamic, 1);
  if (const auto size = ByteSize(fact.type, least); !size.ok()) return Fail(size.status());
  return graph_.inputs.back();
}

ValueId GraphBuilder::Constant(OwnedTensor tensor) {
  return NewValue(Fact::OfConstant(std::move(tensor)), nullptr);
}

ValueId GraphBuilder::Integers(const std::vector<int64_t>& values) {
  return Constant(TensorOfIntegers(DataType::kInt64, {std::ssize(values)}, values));
}

ValueId GraphBuilder::Scalar(DataType type, double value) {
  return Constant(TensorOfDoubles(type, {}, {value}));
}

absl::StatusOr<std::vector<Fact>> GraphBuilder::Apply(const Op& op, const ValueIds& inputs,
                                                      int output_count) {
  const std::vector<const Fact*> facts = graph_.FactsOf(inputs);
  TENON_ASSIGN_OR_RETURN(std::vector<Fact> outputs, InferOutputs(op, facts, output_count));
  if (op.traits().defers_folding) return outputs;
  size_t free_bytes = 0;
  for (const Fact* fact : facts) free_bytes = std::max(free_bytes, ConstantBytes(fact));
  const size_t read_bytes = op.traits().copied_inputs.empty() ? free_bytes : 0;
  // Wider elements are no growth: int8 weights may become float32.
  if (!facts.empty() && facts[0] != nullptr) {
    free_bytes *= std::max<size_t>(SizeOf(outputs[0].type) / SizeOf(facts[0]->type), 1);
  }
  const auto is_constant = [](const Fact* fact) { return fact == nullptr || fact->constant; };
  if (!std::ranges::all_of(facts, is_constant) ||
      !std::ranges::all_of(outputs, &Fact::is_concrete)) {
    return outputs;
  }
  FoldAllowance& left = *graph_.allowance;
  const int64_t work = op.MultiplyAdds(facts, outputs);
  if (op.traits().kind != OpKind::kView &&
      (work > left.multiply_adds || read_bytes > std::max(left.bytes, kAlwaysBytes)))
    return outputs;
  const size_t most = std::max(std::min(free_bytes + left.growth, left.bytes), kAlwaysBytes);
  TENON_RETURN_IF_ERROR(FoldConstants(op, facts, outputs, most));
  size_t bytes = 0;
  for (const Fact& output : outputs) bytes += ConstantBytes(&output);
  if (bytes == 0 || op.traits().kind == OpKind::kView) return outputs;
  if (bytes > free_bytes) left.growth -= std::min(left.growth, bytes - free_bytes);
  // Reading a large constant again and again is a cost too.
  left.bytes -= std::min(left.bytes, std::max(bytes, read_bytes));
  left.multiply_adds -= work;
  return outputs;
}

ValueIds GraphBuilder::AddOp(OpPtr op, const ValueIds& inputs, int output_count) {
  ValueIds failed(std::max(output_count, 1), kNoValue);
  if (!status_.ok()) return failed;
  auto facts = Within(Apply(*op, inputs, output_count), op->traits().name);
  if (!facts.ok()) {
    Fail(facts.status());
    return failed;
  }
  const bool folded = std::ranges::all_of(*facts, [](auto& fact) { return !!fact.constant; });
  Node* const node =
      folded ? nullptr : &nodes_.emplace_back(Node{node_name_, std::move(op), inputs});
  ValueIds outputs;
  for (Fact& fact : *facts) {
    if (!folded) fact.constant.reset();
    outputs.push_back(NewValue(std::move(fact), node));
  }
  if (!folded) node->outputs = outputs;
  return outputs;
}

ValueIds GraphBuilder::Inline(const Graph& graph, const ValueIds& inputs) {
  ValueIds copies(graph.facts.size(), kNoValue);
  if (inputs.size() != graph.inputs.size()) {
    Fail(Invalid("a subgraph takes ", graph.inputs.size(), " inputs, but got ", inputs.size()));
  }
  for (size_t i = 0; i < inputs.size() && status_.ok(); ++i) copies[graph.inputs[i]] = inputs[i];
  const auto copy = [&](ValueIds values) {
    for (ValueId& value : values) {
      if (value == kNoValue) continue;
      if (const auto& constant = graph.facts[value].constant;
          constant && copies[value] == kNoValue) {
        copies[value] = Constant(*constant);
      }
      value = copies[value];
    }
    return values;
  };
  const std::string outer_name = node_name_;
  for (const Node& node : graph.nodes) {
    node_name_ = node.name;
    const ValueIds outputs =
        AddOp(node.op, copy(node.inputs), static_cast<int>(node.outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) copies[node.outputs[i]] = outputs[i];
  }
  node_name_ = outer_name;
  return copy(graph.outputs);
}

const Fact& GraphBuilder::fact(ValueId value) const {
  static const Fact kNothing = Fact::OfUnknownRank(DataType::kFloat32);
  return value == kNoValue ? kNothing : graph_.facts[value];
}

const Node* GraphBuilder::producer(ValueId value) const {
  return value == kNoValue ? nullptr : producers_[value];
}

ValueId GraphBuilder::Fail(const absl::Status& status) {
  status_.Update(status);
  return kNoValue;
}

absl::StatusOr<Graph> GraphBuilder::Finish(ValueIds outputs) && {
  TENON_RETURN_IF_ERROR(status_);
  if (std::ranges::count(outputs, kNoValue) > 0) return Invalid("an output is never computed");
  graph_.nodes.assign(std::move_iterator(nodes_.begin()), std::move_iterator(nodes_.end()));
  graph_.outputs = std::move(outputs);
  graph_.RemoveUnused();
  return std::move(graph_);
}

ValueId GraphBuilder::NewValue(Fact fact, const Node* producer) {
  for (Dim& dim : fact.shape) {
    if (!dim.is_known()) dim = Dim::Of(next_symbol_++);
  }
  graph_.facts.push_back(std::move(fact));
  producers_.push_back(producer);
  return static_cast<ValueId>(graph_.facts.size() - 1);
}

}  // namespace tenon
