#include "runtime/import/importer.h"

#include <algorithm>

#include "runtime/import/onnx/external_data.h"
#include "runtime/import/onnx/operators.h"
#include "runtime/import/onnx/scope.h"

namespace tenon {
namespace onnx {
namespace {

// How many nodes may be lowered beyond the file's own count.
constexpr int64_t kMaxUnfoldedNodes = 250'000;

void CountOperators(const GraphDef& graph, std::map<std::string, int64_t>& counts) {
  for (const NodeDef& node : graph.nodes) {
    ++counts[node.QualifiedOp()];
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute)) {
        CountOperators(**subgraph, counts);
      }
    }
  }
}

std::vector<BindingInfo> BindingsOf(const std::vector<ValueDef>& values) {
  std::vector<BindingInfo> bindings;
  for (const ValueDef& value : values) {
    const Fact fact = value.fact.value_or(Fact::OfUnknownRank(DataType::kFloat32));
    bindings.push_back({.name = value.name,
                        .id = static_cast<BindingId>(bindings.size()),
                        .info = fact.has_rank ? fact.info() : TensorInfo{{kDynamic}, fact.type},
                        .has_rank = fact.has_rank});
  }
  return bindings;
}

absl::StatusOr<Graph> LowerModel(const ModelDef& model, int64_t node_count, size_t weight_bytes) {
  ImportState state = {.model = model, .nodes_left = node_count + kMaxUnfoldedNodes};
  GraphBuilder builder;
  builder.allowance()->GrantForWeights(weight_bytes);
  Scope scope(state, builder);
  for (const ValueDef& input : model.graph.inputs) {
    scope.Define(input.name,
                 input.fact.ok() ? builder.Input(*input.fact) : builder.Fail(input.fact.status()));
    state.problems.Add("input", input.name, builder.TakeStatus());
  }
  for (const ValueDef& output : model.graph.outputs) {
    // The graph proves the type of one that is not declared.
    if (absl::IsUnimplemented(output.fact.status())) {
      state.problems.Add("output", output.name, output.fact.status());
    }
  }
  if (model.graph.outputs.empty()) state.problems.Add("", "", Invalid("the model has no outputs"));
  ValueIds outputs = scope.Lower(model.graph);
  if (state.problems.empty()) return std::move(builder).Finish(std::move(outputs));
  const absl::Status status = state.problems.ToStatus();
  if (!state.met_private_operator) return status;
  return Unsupported(status.message(), "; another engine has optimised this file with its private ",
                     "operators, so use the plain export instead");
}

}  // namespace
}  // namespace onnx

ImportedModel ImportOnnx(Buffer file, const std::string& path, MemoryBudget* budget) {
  onnx::ExternalData external_data(path, budget);
  const size_t file_bytes = file.size();
  const absl::StatusOr<onnx::ModelDef> model = onnx::ReadModel(std::move(file), external_data);
  if (!model.ok()) return {.graph = model.status()};
  ImportedModel imported = {.inputs = onnx::BindingsOf(model->graph.inputs),
                            .outputs = onnx::BindingsOf(model->graph.outputs),
                            .graph = Graph{}};
  onnx::CountOperators(model->graph, imported.operator_counts);
  for (const auto& [name, function] : model->functions) {
    onnx::CountOperators(function.body, imported.operator_counts);
  }
  imported.external_files = model->external_files;
  int64_t node_count = 0;
  for (const auto& [name, count] : imported.operator_counts) node_count += count;
  size_t weight_bytes = 0;
  for (const auto& [name, tensor] : model->graph.initializers) {
    if (tensor.ok()) weight_bytes += tensor->bytes().size();
  }
  imported.graph = onnx::LowerModel(*model, node_count, std::max(file_bytes, weight_bytes));
  return imported;
}

std::vector<std::string> SupportedOnnxOperators() {
  std::vector<std::string> names;
  for (const auto& [name, lowering] : onnx::AllOperators()) names.push_back(name);
  return names;
}

}  // namespace tenon
