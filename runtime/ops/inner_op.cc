#include "runtime/ops/inner_op.h"

namespace tenon {
namespace {

std::vector<const Fact*> PresentFacts(const InnerOp::InputFacts& inputs) {
  std::vector<const Fact*> facts;
  for (const std::optional<Fact>& input : inputs) facts.push_back(input ? &*input : nullptr);
  return facts;
}

size_t BytesOfFact(const Fact& fact) { return fact.num_elements() * SizeOf(fact.type); }

}  // namespace

absl::Status InnerOp::Pack(const InputFacts& inputs, WeightStore& store) {
  TENON_ASSIGN_OR_RETURN(const PackedOp packed, op_->Pack(PresentFacts(inputs), store));
  if (packed.op) op_ = packed.op;
  for (const int input : packed.absorbed_inputs) absorbed_[input] = true;
  return absl::OkStatus();
}

absl::Status InnerOp::Prepare(InputFacts inputs, Method method) {
  inputs_ = std::move(inputs);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (absorbed_[i] && inputs_[i]) inputs_[i]->constant.reset();
  }
  const std::vector<const Fact*> facts = PresentFacts(inputs_);
  TENON_ASSIGN_OR_RETURN(const std::vector<Fact> outputs, InferOutputs(*op_, facts, 1));
  output_ = outputs[0];
  if (output_.num_elements() == 0) {
    kernel_ = {.run = [](const KernelArgs&) { return absl::OkStatus(); }};
  } else if (method == Method::kFastest) {
    TENON_ASSIGN_OR_RETURN(kernel_, op_->Prepare(facts, outputs));
  }
  return absl::OkStatus();
}

absl::Status InnerOp::Run(Pointers inputs, void* output, const KernelArgs& args) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (absorbed_[i] || !inputs_[i]) {
      inputs[i] = nullptr;
    } else if (const std::optional<OwnedTensor>& constant = inputs_[i]->constant) {
      inputs[i] = constant->bytes().data();
    }
  }
  if (!kernel_.run) return RunReference(inputs, output);
  return kernel_.run({inputs.data(), &output, args.scratch, args.pool});
}

absl::Status InnerOp::RunReference(const Pointers& inputs, void* output) const {
  std::array<ConstTensor, kMaxInputs> views;
  std::vector<const ConstTensor*> operands(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i]) continue;
    const std::span bytes(static_cast<const std::byte*>(inputs[i]), BytesOfFact(*inputs_[i]));
    TENON_ASSIGN_OR_RETURN(views[i], ConstTensor::Create(inputs_[i]->info(), bytes));
    operands[i] = &views[i];
  }
  TENON_ASSIGN_OR_RETURN(
      const Tensor result,
      Tensor::Create(output_.info(), {static_cast<std::byte*>(output), BytesOfFact(output_)}));
  return op_->Evaluate(operands, {&result, 1});
}

}  // namespace tenon
