#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "runtime/exec/control_flow.h"
#include "runtime/exec/stage.h"
#include "runtime/load.h"
#include "runtime/ops/rules.h"
#include "runtime/runtime.h"

namespace tenon {
namespace {

void CountOperators(const Graph& graph, std::map<std::string, int64_t>& counts) {
  for (const Node& node : graph.nodes) {
    ++counts[node.op->traits().name];
    for (const Graph* subgraph : SubgraphsOf(*node.op)) CountOperators(*subgraph, counts);
  }
}

std::string DotLabel(absl::string_view first_line, absl::string_view second_line) {
  const auto escape = [](absl::string_view text) {
    std::string plain = absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
    std::ranges::replace_if(plain, absl::ascii_iscntrl, ' ');
    return plain;
  };
  return absl::StrCat("label=\"", escape(first_line), "\\n", escape(second_line), "\"");
}

std::string ToDot(const LoadedModel& model) {
  const Graph& graph = model.program->graph();
  std::string dot = "digraph model {\n  node [shape=box];\n";
  std::vector<std::string> sources(graph.facts.size());
  const auto add = [&](const std::string& id, const std::string& look, const ValueIds& inputs) {
    absl::StrAppend(&dot, "  ", id, " [", look, "];\n");
    for (const ValueId input : inputs) {
      if (input == kNoValue || sources[input].empty()) continue;
      absl::StrAppend(&dot, "  ", sources[input], " -> ", id, " [label=\" ",
                      graph.facts[input].ToString(), "\"];\n");
    }
  };
  for (const BindingInfo& input : model.inputs) {
    const std::string& id = sources[graph.inputs[input.id]] = absl::StrCat("input", input.id);
    add(id, "shape=oval " + DotLabel("input", input.name), {});
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    add(absl::StrCat("node", i), DotLabel(node.op->traits().name, node.name), node.inputs);
    for (const ValueId output : node.outputs) sources[output] = absl::StrCat("node", i);
  }
  for (const BindingInfo& output : model.outputs) {
    add(absl::StrCat("output", output.id), "shape=oval " + DotLabel("output", output.name),
        {graph.outputs[output.id]});
  }
  return dot + "}\n";
}

// Plans a run without making it. Only the first stage can be planned from shapes alone.
absl::Status EstimateRun(const LoadedModel& model, const std::map<std::string, TensorShape>& shapes,
                         ModelReport& report) {
  std::vector<LiveValue> inputs;
  for (const BindingInfo& input : model.inputs) {
    TensorShape& shape = inputs.emplace_back(LiveValue{input.info}).info.shape;
    std::ranges::replace(shape, kDynamic, 1);
  }
  for (const auto& [name, shape] : shapes) {
    const BindingInfo* const input = FindBinding(model.inputs, name);
    if (input == nullptr) return Invalid("the model has no input '", name, "'");
    inputs[input->id].info.shape = shape;
    TENON_RETURN_IF_ERROR(ByteSize(input->info.type, shape).status());
    TENON_RETURN_IF_ERROR(input->CheckAccepts(inputs[input->id].info));
  }
  Boundary entry = model.program->entry();
  std::ranges::fill(entry.roles, Boundary::Role::kData);
  const absl::StatusOr<Stage> stage = PlanStage(*model.program, entry, inputs, SIZE_MAX);
  if (!stage.ok()) return shapes.empty() ? absl::OkStatus() : stage.status();
  if (stage->next) return absl::OkStatus();
  report.multiply_adds = 0;
  for (const Step& step : stage->steps) {
    report.multiply_adds = CountWork(*report.multiply_adds + step.multiply_adds, 1);
  }
  report.run_bytes = stage->arena_size;
  for (const Stage::Block& block : stage->blocks) *report.run_bytes += block.size;
  return absl::OkStatus();
}

std::string OperatorList(const std::vector<std::string>& names) {
  constexpr size_t kLineLength = 100;
  std::vector<std::string> lines = {""};
  for (const std::string& name : names) {
    if (lines.back().size() + name.size() + 3 > kLineLength) lines.emplace_back();
    absl::StrAppend(&lines.back(), lines.back().empty() ? "`" : " `", name, "`");
  }
  return absl::StrCat(names.size(), " operators:\n\n", absl::StrJoin(lines, "\n"), "\n");
}

}  // namespace

absl::StatusOr<ModelReport> InspectModel(const std::string& path,
                                         const std::map<std::string, TensorShape>& shapes) {
  TENON_ASSIGN_OR_RETURN(ModelFile file, ImportFile(path, nullptr));
  ModelReport report = {std::string(file.format), file.model.inputs, file.model.outputs,
                        file.model.operator_counts};
  const absl::StatusOr<LoadedModel> model = Compile(std::move(file.model), nullptr);
  report.loadable = model.status();
  if (!model.ok()) return report;
  report.outputs = model->outputs;
  CountOperators(model->program->graph(), report.optimized_operator_counts);
  report.weight_bytes = model->weight_bytes;
  report.dot = ToDot(*model);
  TENON_RETURN_IF_ERROR(EstimateRun(*model, shapes, report));
  return report;
}

std::string DescribeSupportedOperators() {
  return absl::StrCat(
      "# Supported operators\n\n"
      "This page is the output of `tenon operators`, which reads the importers' tables.\n"
      "[ONNX](onnx.md) and [TFLite](tflite.md) give the types and limits that go with them.\n\n"
      "## ONNX\n\n",
      OperatorList(SupportedOnnxOperators()), "\n## TFLite\n\n",
      OperatorList(SupportedTfliteOperators()));
}

}  // namespace tenon
