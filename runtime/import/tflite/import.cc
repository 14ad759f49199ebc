#include <algorithm>
#include <map>
#include <set>

#include "runtime/import/importer.h"
#include "runtime/import/tflite/scope.h"

namespace tenon {
namespace tflite {
namespace {

using TensorNames = flatbuffers::Vector<flatbuffers::Offset<schema::TensorName>>;

const schema::Signature* MainSignature(const schema::Model& model) {
  for (int64_t i = 0; i < Count(model.signatures()); ++i) {
    const schema::Signature* signature = model.signatures()->Get(i);
    if (signature->subgraph() == 0) return signature;
  }
  return nullptr;
}

absl::StatusOr<std::string> WholeName(ModelFile& file, const flatbuffers::String* name) {
  TENON_RETURN_IF_ERROR(file.Charge(Count<char>(name)));
  return name == nullptr ? "" : name->str();
}

// `role` is "input" or "output". A tensor of a type that Tenon lacks is left out, as a problem.
absl::StatusOr<std::vector<BindingInfo>> ReadBindings(Scope& scope, absl::string_view role,
                                                      const std::vector<int32_t>& tensors,
                                                      const TensorNames* signature) {
  auto& [file, problems] = scope.import();
  std::multimap<int64_t, const flatbuffers::String*> public_names;
  for (int64_t i = 0; i < Count(signature); ++i) {
    public_names.emplace(signature->Get(i)->tensor(), signature->Get(i)->name());
  }
  std::vector<BindingInfo> bindings;
  std::set<std::string> taken;
  for (int id = 0; id < std::ssize(tensors); ++id) {
    TENON_ASSIGN_OR_RETURN(const schema::Tensor* tensor,
                           At(scope.subgraph().tensors(), tensors[id], "tensor"));
    const auto spec = scope.Spec(tensors[id]);
    if (!spec.ok()) {
      problems.Add(role, ShortName(tensor->name()), spec.status());
      continue;
    }
    BindingInfo binding = {.id = id, .info = (*spec)->info};
    TENON_ASSIGN_OR_RETURN(binding.name, WholeName(file, tensor->name()));
    // A tensor that is given out twice has a name for each time.
    if (const auto named = public_names.lower_bound(tensors[id]);
        named != public_names.end() && named->first == tensors[id]) {
      binding.alias = std::move(binding.name);
      TENON_ASSIGN_OR_RETURN(binding.name, WholeName(file, named->second));
      public_names.erase(named);
    }
    if (binding.name.empty()) binding.name = absl::StrCat(role, "_", id);
    while (!taken.insert(binding.name).second) absl::StrAppend(&binding.name, "_", id);
    bindings.push_back(std::move(binding));
  }
  return bindings;
}

absl::StatusOr<Graph> LowerMainGraph(Import& import, ImportedModel& model) {
  GraphBuilder builder;
  builder.allowance()->GrantForWeights(import.file.size());
  TENON_ASSIGN_OR_RETURN(Scope scope, Scope::Open(import, builder, 0, 0));
  const schema::Signature* signature = MainSignature(import.file.model());
  const std::vector<int32_t> input_tensors = ToVector(scope.subgraph().inputs());
  TENON_ASSIGN_OR_RETURN(model.inputs, ReadBindings(scope, "input", input_tensors,
                                                    signature ? signature->inputs() : nullptr));
  TENON_ASSIGN_OR_RETURN(model.outputs,
                         ReadBindings(scope, "output", ToVector(scope.subgraph().outputs()),
                                      signature ? signature->outputs() : nullptr));
  if (Count(scope.subgraph().outputs()) == 0) return Invalid("the model has no outputs");

  ValueIds inputs(input_tensors.size(), kNoValue);
  for (const BindingInfo& input : model.inputs) {
    inputs[input.id] = builder.Input(Fact::Of(input.info));
  }
  TENON_ASSIGN_OR_RETURN(const ValueIds outputs, scope.Lower(inputs));
  if (!import.problems.empty()) return import.problems.ToStatus();

  // A stored shape holds only for the stored input shapes, and some converters store none.
  for (BindingInfo& output : model.outputs) {
    const Fact& fact = builder.fact(outputs[output.id]);
    output.has_rank = fact.has_rank;
    output.info.shape = fact.has_rank ? fact.sizes() : TensorShape{kDynamic};
  }
  return std::move(builder).Finish(outputs);
}

absl::Status CountOperators(ModelFile& file, std::map<std::string, int64_t>& counts) {
  for (int64_t i = 0; i < Count(file.model().subgraphs()); ++i) {
    const auto* operators = file.model().subgraphs()->Get(i)->operators();
    for (int64_t j = 0; j < Count(operators); ++j) {
      TENON_ASSIGN_OR_RETURN(const OperatorName name, file.NameOf(*operators->Get(j)));
      ++counts[name.text];
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> ImportGraph(const Buffer& bytes, ImportedModel& model) {
  TENON_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Open(bytes));
  TENON_RETURN_IF_ERROR(CountOperators(file, model.operator_counts));
  Import import = {std::move(file)};
  absl::StatusOr<Graph> graph = LowerMainGraph(import, model);
  if (import.problems.empty()) return graph;
  return import.problems.ToStatus();
}

}  // namespace
}  // namespace tflite

ImportedModel ImportTflite(const Buffer& file) {
  ImportedModel model;
  model.graph = tflite::ImportGraph(file, model);
  return model;
}

}  // namespace tenon
