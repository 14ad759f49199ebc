// One direction of a recurrent layer, prepared for fixed shapes. The products with the input are
// made for all steps at once; each step then has one product with the state, or two.
#pragma once

#include <array>

#include "runtime/kernels/vector/loops.h"
#include "runtime/ops/recurrent_parts.h"

namespace tenon::recurrent {

class Sweep {
 public:
  // `form` must outlive the sweep.
  static absl::StatusOr<Sweep> Prepare(const Recurrent& form, int direction, Layers layers,
                                       Facts operands, int output_count, Method method);

  const std::string& product_name() const { return layers_.recurrent.kernel_name(); }
  size_t scratch_bytes() const { return layout_.bytes(); }
  // Writes this direction's part of each output. All float operands are float32.
  absl::Status Run(const KernelArgs& args) const;

 private:
  // One row of the batch at one step.
  struct Row {
    const float* from_input;  // The gates' products with the input.
    float* sums;              // Their products with the state, and then their whole sums.
    float* gates;             // Their activations.
    float* hidden;
    float* cell;
    float* second_input;
    const float* second_output;
  };

  Sweep() = default;
  RecurrentActivation ChosenActivation(int64_t index) const;
  bool IsUsualLstm() const;
  absl::Status PrepareActivations(Method method);
  const float* Optional(const KernelArgs& args, Operand operand) const {
    return has_[operand] ? args.in<float>(operand) : nullptr;
  }
  int64_t LengthOf(const KernelArgs& args, int64_t row) const {
    return has_[kLengths] ? args.in<int32_t>(kLengths)[row] : steps_;
  }
  // Where a row's state lies in a tensor of states, counted in states.
  int64_t StateIndex(int64_t row) const;
  int64_t OutputIndex(int64_t time, int64_t row) const;

  absl::Status Begin(const KernelArgs& args) const;
  absl::Status Step(const KernelArgs& args, int64_t step) const;
  void End(const KernelArgs& args) const;

  // The parts of a step before and after its second product.
  absl::Status BeginGru(const KernelArgs& args, const Row& row) const;
  absl::Status EndGru(const KernelArgs& args, const Row& row) const;
  absl::Status BeginLstm(const KernelArgs& args, const Row& row) const;
  absl::Status EndRow(const KernelArgs& args, const Row& row) const;
  void AddInputPart(const Row& row, int64_t gates) const;
  void FinishLstmGate(const KernelArgs& args, const Row& row, int gate) const;
  void Clip(float* sums, int64_t count) const;

  const Recurrent* form_ = nullptr;
  int direction_ = 0;
  int output_count_ = 0;
  std::array<bool, kOperandCount> has_ = {};
  int64_t steps_ = 0;
  int64_t rows_ = 0;
  int64_t units_ = 0;
  int64_t hidden_size_ = 0;     // Other than units_ only with a projection.
  int64_t gate_size_ = 0;       // Of all gates together.
  int64_t recurrent_size_ = 0;  // Of those that the first product with the state reaches.

  Layers layers_;
  // The usual LSTM cell is one loop of these. Any other is built from the activations below.
  const VectorLoops* fused_ = nullptr;
  Activation leading_gates_;  // All but the candidate, in one call.
  Activation output_gate_;    // An LSTM's, where it has to wait for the new cell.
  Activation candidate_;
  Activation cell_output_;

  ScratchLayout layout_;
  ScratchArray<float> from_input_;
  ScratchArray<float> sums_;
  ScratchArray<float> gates_;
  ScratchArray<float> hidden_;
  ScratchArray<float> cell_;
  ScratchArray<float> second_input_;
  ScratchArray<float> second_output_;
};

}  // namespace tenon::recurrent
