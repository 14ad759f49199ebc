#include "runtime/import/tflite/scope.h"

#include <algorithm>

#include "runtime/import/tflite/lowering.h"
#include "runtime/import/tflite/operators.h"
#include "runtime/ops/expand.h"

namespace tenon::tflite {

absl::StatusOr<Scope> Scope::Open(Import& import, GraphBuilder& builder, int64_t subgraph,
                                  int depth) {
  constexpr int kMaxDepth = 16;
  if (depth > kMaxDepth) {
    return Invalid("subgraphs call themselves, or nest more than ", kMaxDepth, " deep");
  }
  TENON_ASSIGN_OR_RETURN(const schema::SubGraph* found,
                         At(import.file.model().subgraphs(), subgraph, "subgraph"));
  TENON_RETURN_IF_ERROR(import.file.Charge(4 * (Count(found->inputs()) + Count(found->outputs()))));
  return Scope(import, builder, *found, depth);
}

absl::StatusOr<const TensorSpec*> Scope::Spec(int32_t tensor) {
  if (const auto found = specs_.find(tensor); found != specs_.end()) return found->second.get();
  TENON_ASSIGN_OR_RETURN(const schema::Tensor* stored, At(subgraph_->tensors(), tensor, "tensor"));
  TENON_ASSIGN_OR_RETURN(TensorSpec spec, ReadTensorSpec(import_->file, *stored));
  return (specs_[tensor] = std::make_unique<TensorSpec>(std::move(spec))).get();
}

absl::StatusOr<ValueId> Scope::Value(int32_t tensor) {
  if (const auto found = values_.find(tensor); found != values_.end()) return found->second;
  TENON_ASSIGN_OR_RETURN(const TensorSpec* spec, Spec(tensor));
  if (spec->constant) return values_[tensor] = builder_->Constant(*spec->constant);
  const TensorInfo& info = spec->info;
  if (!spec->is_variable && std::ranges::count(info.shape, 0) == 0) {
    return Invalid("tensor ", tensor, " is read before anything writes it");
  }
  const double zero = spec->is_quantized() ? info.quantization->offsets[0] : 0;
  const ValueId zeros =
      builder_->Add(Expand{}, {builder_->Scalar(info.type, zero),
                               builder_->Integers({info.shape.begin(), info.shape.end()})});
  TENON_RETURN_IF_ERROR(builder_->status());
  return values_[tensor] = zeros;
}

absl::Status Scope::Assign(int32_t tensor, ValueId value) {
  TENON_ASSIGN_OR_RETURN(const TensorSpec* spec, Spec(tensor));
  if (const DataType type = builder_->fact(value).type; type != spec->info.type) {
    return Invalid("tensor ", tensor, " is declared as ", DataTypeName(spec->info.type),
                   ", but is given ", DataTypeName(type));
  }
  values_[tensor] = value;
  return absl::OkStatus();
}

// Lets the operators after a failed one be tried, on what the file declares of its output.
void Scope::AssignStandIn(int32_t tensor) {
  if (const auto spec = Spec(tensor); spec.ok()) {
    values_[tensor] = builder_->Input(Fact::Of((*spec)->info));
  }
}

void Scope::LowerOperator(const schema::Operator& op) {
  Problems& problems = import_->problems;
  const absl::StatusOr<OperatorName> name = import_->file.NameOf(op);
  if (!name.ok()) return problems.Add("", "", name.status());
  // An operator has no name of its own, so it goes by its first output's.
  const std::vector<int32_t> outputs = ToVector(op.outputs());
  const auto first = At(subgraph_->tensors(), outputs.empty() ? -1 : outputs[0], "tensor");
  const std::string node = first.ok() ? ShortName((*first)->name()) : "";
  builder_->SetNodeName(node);

  if (const OperatorRule* rule = FindOperator(*name)) {
    const absl::Status status = Lowering::Apply(*rule, *this, op);
    if (status.ok()) return;
    // Any other error may be no more than the echo of an earlier one.
    if (problems.empty() || absl::IsUnimplemented(status)) problems.Add(name->text, node, status);
  } else {
    problems.AddUnsupportedOperator(name->text);
    if (name->is_custom) problems.Add("", "", AdviceOnCustomOperator(name->text));
  }
  for (const int32_t tensor : outputs) AssignStandIn(tensor);
}

absl::StatusOr<ValueIds> Scope::Lower(const ValueIds& inputs) {
  const std::vector<int32_t> parameters = ToVector(subgraph_->inputs());
  if (parameters.size() != inputs.size()) {
    return Invalid("a subgraph takes ", parameters.size(), " inputs, but got ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != kNoValue) TENON_RETURN_IF_ERROR(Assign(parameters[i], inputs[i]));
  }
  for (int64_t i = 0; i < Count(subgraph_->operators()); ++i) {
    constexpr int64_t kOperatorBytes = 64;
    const schema::Operator& op = *subgraph_->operators()->Get(i);
    TENON_RETURN_IF_ERROR(
        import_->file.Charge(kOperatorBytes + 4 * (Count(op.inputs()) + Count(op.outputs()))));
    LowerOperator(op);
  }
  ValueIds outputs;
  for (const int32_t tensor : ToVector(subgraph_->outputs())) {
    TENON_ASSIGN_OR_RETURN(outputs.emplace_back(), Value(tensor));
  }
  return outputs;
}

}  // namespace tenon::tflite
