#include "runtime/graph/infer.h"

#include <algorithm>
#include <numeric>

#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class UnlimitedServices : public RunServices {
 public:
  absl::StatusOr<OwnedTensor> Allocate(const TensorInfo& info) override {
    return OwnedTensor::Allocate(info);
  }
};

absl::Status CheckOperandCounts(const OpTraits& traits, Facts inputs, int output_count) {
  if (inputs.size() > traits.max_inputs) {
    return Invalid("takes at most ", traits.max_inputs, " inputs, but got ", inputs.size());
  }
  const int needed = traits.max_inputs == kAnyCount ? inputs.size() : 0;
  for (int i = 0; i < std::max(needed, traits.required_inputs); ++i) {
    if (!inputs.has(i)) return Invalid("input ", i, " is missing");
  }
  if (output_count < 1 || output_count > traits.max_outputs) {
    return Invalid("gives 1 to ", traits.max_outputs, " outputs, but ", output_count,
                   " are wanted");
  }
  return absl::OkStatus();
}

absl::Status CheckOutputSize(const Fact& fact) {
  TensorShape numbers;
  for (const Dim& dim : fact.shape) numbers.push_back(dim.is_number() ? dim.number() : 1);
  return ByteSize(fact.type, numbers).status();
}

bool IsSmall(const Fact& fact) {
  return fact.is_concrete() && fact.num_elements() <= kMaxSymbolicElements;
}

// Follows symbolic elements through an operator that only copies: it is evaluated on their
// positions in a table, so no such operator needs a rule of its own for shape arithmetic.
void CopyElements(const Op& op, Facts inputs, std::span<Fact> outputs) {
  if (!std::ranges::all_of(outputs, IsSmall) || outputs.back().type != inputs[0].type) return;
  const std::vector<int> copied_inputs = CopiedInputs(op, inputs);
  if (std::ranges::none_of(copied_inputs, [&](int i) { return !!inputs[i].elements; })) return;
  Dims table = {0};  // Position 0 is what an operator fills in by default.
  std::vector<Fact> positions(inputs.size());
  std::vector<const Fact*> operands(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    operands[i] = inputs.find(i);
    if (!inputs.has(i)) continue;
    if (!std::ranges::binary_search(copied_inputs, i)) {
      if (!inputs[i].constant) return;
      continue;
    }
    const std::optional<Dims> elements = inputs[i].Elements();
    if (!elements) return;
    std::vector<int64_t> numbers(elements->size());
    std::iota(numbers.begin(), numbers.end(), static_cast<int64_t>(table.size()));
    table.insert(table.end(), elements->begin(), elements->end());
    positions[i] = Fact::OfConstant(TensorOfIntegers(DataType::kInt64, inputs[i].sizes(), numbers));
    operands[i] = &positions[i];
  }
  std::vector<Fact> shapes(outputs.begin(), outputs.end());
  for (Fact& shape : shapes) shape.type = DataType::kInt64;
  const auto copied = EvaluateConstants(op, operands, shapes, Method::kReference);
  if (!copied.ok()) return;  // The plan meets the same error.
  for (size_t i = 0; i < outputs.size(); ++i) {
    Dims& elements = outputs[i].elements.emplace();
    for (const int64_t position : (*copied)[i].values<int64_t>())
      elements.push_back(table[position]);
  }
}

void SettleElements(Fact& fact) {
  if (!fact.elements) return;
  if (const auto numbers = AsNumbers(*fact.elements)) {
    fact.constant = TensorOfIntegers(fact.type, fact.sizes(), *numbers);
  }
  if (fact.constant || std::ranges::none_of(*fact.elements, &Dim::is_known)) fact.elements.reset();
}

}  // namespace

absl::Status RunKernelOnce(const Kernel& kernel, Inputs inputs, Outputs outputs, ThreadPool* pool) {
  std::vector<const void*> sources;
  for (int i = 0; i < inputs.size(); ++i) {
    sources.push_back(inputs.has(i) ? inputs[i].bytes().data() : nullptr);
  }
  std::vector<void*> targets;
  for (const Tensor& output : outputs) targets.push_back(output.mutable_bytes().data());
  TENON_ASSIGN_OR_RETURN(const Buffer scratch, Buffer::Allocate(kernel.scratch_bytes));
  return kernel.run({sources.data(), targets.data(), scratch.data(), pool});
}

std::vector<int> CopiedInputs(const Op& op, Facts inputs) {
  OpTraits traits = op.traits();
  std::vector<int>& copied = traits.copied_inputs;
  if (traits.max_inputs == kAnyCount && !copied.empty()) {
    copied.resize(inputs.size());
    std::iota(copied.begin(), copied.end(), 0);
  }
  std::erase_if(copied, [&](int input) { return !inputs.has(input); });
  return std::move(copied);
}

absl::StatusOr<std::vector<Fact>> InferOutputs(const Op& op, Facts inputs, int output_count) {
  const OpTraits traits = op.traits();
  TENON_RETURN_IF_ERROR(CheckOperandCounts(traits, inputs, output_count));
  bool can_infer = true;
  for (int i = 0; i < inputs.size() && !traits.accepts_unknown_rank; ++i) {
    if (inputs.has(i) && !inputs[i].has_rank) can_infer = false;
  }
  std::vector<Fact> outputs;
  outputs.reserve(output_count);
  for (int i = 0; i < output_count; ++i) {
    outputs.push_back({.type = op.OutputType(i, inputs), .has_rank = can_infer});
  }
  if (!can_infer) return outputs;
  TENON_RETURN_IF_ERROR(op.Infer(inputs, outputs));
  for (const Fact& output : outputs) TENON_RETURN_IF_ERROR(CheckOutputSize(output));
  CopyElements(op, inputs, outputs);
  for (Fact& output : outputs) SettleElements(output);
  return outputs;
}

absl::StatusOr<std::vector<OwnedTensor>> EvaluateConstants(const Op& op, Facts inputs,
                                                           std::span<const Fact> outputs,
                                                           Method method, ThreadPool* pool) {
  std::vector<const ConstTensor*> operands(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    if (const Fact* input = inputs.find(i); input != nullptr && input->constant) {
      operands[i] = &*input->constant;
    }
  }
  std::vector<OwnedTensor> results(outputs.size());
  const OpKind kind = op.traits().kind;
  if (kind == OpKind::kDataDependent) {
    UnlimitedServices services;
    TENON_RETURN_IF_ERROR(op.EvaluateDynamic(operands, results, services));
    return results;
  }
  const bool is_empty =
      std::ranges::all_of(outputs, [](const Fact& fact) { return fact.num_elements() == 0; });
  Kernel kernel;
  if (method == Method::kFastest && !is_empty && kind != OpKind::kView) {
    TENON_ASSIGN_OR_RETURN(kernel, op.Prepare(inputs, outputs));
  }
  const bool is_view =
      kind == OpKind::kView ||
      (kernel.view_offsets.size() == 1 && outputs[0].num_elements() == inputs[0].num_elements());
  if (const auto& viewed = inputs[0].constant; is_view && viewed) {
    TENON_ASSIGN_OR_RETURN(results[0], OwnedTensor::Create(outputs[0].info(), viewed->buffer()));
    return results;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    TENON_ASSIGN_OR_RETURN(results[i], OwnedTensor::Allocate(outputs[i].info()));
  }
  const std::vector<Tensor> views(results.begin(), results.end());
  if (is_empty) return results;
  TENON_RETURN_IF_ERROR(kernel.run ? RunKernelOnce(kernel, operands, views, pool)
                                   : op.Evaluate(operands, views));
  return results;
}

absl::Status FoldConstants(const Op& op, Facts inputs, std::span<Fact> outputs, size_t max_bytes) {
  // Above this, as when weights are transposed, the reference evaluation would slow the load.
  constexpr size_t kMaxReferenceBytes = 512;
  size_t input_bytes = 0;
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs.has(i)) continue;
    const std::optional<OwnedTensor>& constant = inputs[i].constant;
    if (!constant) return absl::OkStatus();
    input_bytes += constant->bytes().size();
  }
  size_t bytes = 0;
  for (const Fact& output : outputs) {
    if (!output.is_concrete()) return absl::OkStatus();
    bytes += output.num_elements() * SizeOf(output.type);
  }
  const OpKind kind = op.traits().kind;
  if (kind == OpKind::kDataDependent || (bytes > max_bytes && kind != OpKind::kView)) {
    return absl::OkStatus();
  }
  if (op.TableBytes(inputs, outputs) > max_bytes) return absl::OkStatus();
  const Method method =
      std::max(bytes, input_bytes) > kMaxReferenceBytes ? Method::kFastest : Method::kReference;
  TENON_ASSIGN_OR_RETURN(auto results, EvaluateConstants(op, inputs, outputs, method));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Fact::OfConstant(std::move(results[i]));
  return absl::OkStatus();
}

}  // namespace tenon
