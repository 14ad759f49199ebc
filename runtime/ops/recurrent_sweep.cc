#include "runtime/ops/recurrent_sweep.h"

#include <algorithm>
#include <cmath>

namespace tenon::recurrent {
namespace {

enum LstmGate : uint8_t { kInputGate, kOutputGate, kForgetGate, kCandidate };

void Bound(float* values, int64_t count, Clamp bounds) {
  if (bounds == Clamp{}) return;
  for (int64_t i = 0; i < count; ++i) {
    values[i] = std::min(std::max(values[i], bounds.low), bounds.high);
  }
}

void NormalizeGate(float* sums, int64_t count, const float* scales, const float* biases) {
  constexpr float kEpsilon = 1e-8F;
  float mean = 0;
  for (int64_t i = 0; i < count; ++i) mean += sums[i];
  mean /= static_cast<float>(count);
  float squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += (sums[i] - mean) * (sums[i] - mean);
  const float factor = 1 / std::sqrt(squares / static_cast<float>(count) + kEpsilon);
  for (int64_t i = 0; i < count; ++i) sums[i] = (sums[i] - mean) * factor * scales[i] + biases[i];
}

}  // namespace

absl::StatusOr<Sweep> Sweep::Prepare(const Recurrent& form, int direction, Layers layers,
                                     Facts operands, int output_count, Method method) {
  Sweep s;
  s.form_ = &form;
  s.direction_ = direction;
  s.output_count_ = output_count;
  for (int i = 0; i < kOperandCount; ++i) s.has_[i] = operands.has(i);
  s.steps_ = operands[kSequence].shape[form.batch_first ? 1 : 0].number();
  s.rows_ = operands[kSequence].shape[form.batch_first ? 0 : 1].number();
  s.gate_size_ = operands[kInputWeights].shape[1].number();
  s.units_ = s.gate_size_ / GateCount(form);
  s.hidden_size_ = operands[kRecurrentWeights].shape[2].number();
  const bool resets_first = form.cell == RecurrentCell::kGru && layers.second;
  s.recurrent_size_ = s.gate_size_ - (resets_first ? s.units_ : 0);

  TENON_RETURN_IF_ERROR(layers.input.Prepare(operands, s.steps_ * s.rows_, method));
  TENON_RETURN_IF_ERROR(layers.recurrent.Prepare(operands, s.rows_, method));
  if (layers.second) TENON_RETURN_IF_ERROR(layers.second->Prepare(operands, s.rows_, method));
  TENON_RETURN_IF_ERROR(s.PrepareActivations(method));

  // The layers and activations take the start of the scratch.
  s.layout_.Add<std::byte>(
      std::max({layers.input.scratch_bytes(), layers.recurrent.scratch_bytes(),
                layers.second ? layers.second->scratch_bytes() : 0,
                s.leading_gates_.scratch_bytes(), s.output_gate_.scratch_bytes(),
                s.candidate_.scratch_bytes(), s.cell_output_.scratch_bytes()}));
  s.from_input_ = s.layout_.Add<float>(s.steps_ * s.rows_ * s.gate_size_);
  s.sums_ = s.layout_.Add<float>(s.rows_ * s.recurrent_size_);
  s.gates_ = s.layout_.Add<float>(s.rows_ * s.gate_size_);
  s.hidden_ = s.layout_.Add<float>(s.rows_ * s.hidden_size_);
  s.cell_ = s.layout_.Add<float>(s.rows_ * s.units_);
  s.second_input_ = s.layout_.Add<float>(s.rows_ * s.units_);
  s.second_output_ = s.layout_.Add<float>(s.rows_ * s.hidden_size_);
  s.layers_ = std::move(layers);
  return s;
}

RecurrentActivation Sweep::ChosenActivation(int64_t index) const {
  const int64_t count = ActivationCount(*form_);
  if (!form_->activations.empty()) return form_->activations[direction_ * count + index];
  return {Unary{index == 0 && count > 1 ? UnaryKind::kSigmoid : UnaryKind::kTanh}};
}

bool Sweep::IsUsualLstm() const {
  const Recurrent& form = *form_;
  const auto uses = [&](int64_t index, UnaryKind kind) {
    const auto [function, inner_scale, outer_scale, offset] = ChosenActivation(index);
    return function && function->kind == kind && inner_scale == 1 && outer_scale == 1 &&
           offset == 0;
  };
  return form.cell == RecurrentCell::kLstm && uses(0, UnaryKind::kSigmoid) &&
         uses(1, UnaryKind::kTanh) && uses(2, UnaryKind::kTanh) && std::isinf(form.clip) &&
         !form.couple_input_forget && !form.lstm.input_from_forget && !form.lstm.sum_limits &&
         !has_[kPeepholes] && !has_[kNormScales];
}

absl::Status Sweep::PrepareActivations(Method method) {
  if (method == Method::kFastest && IsUsualLstm()) {
    fused_ = &ActiveLoops();
    return absl::OkStatus();
  }
  const int64_t count = ActivationCount(*form_);
  if (count == 1) return candidate_.Prepare(ChosenActivation(0), units_, method);
  TENON_RETURN_IF_ERROR(leading_gates_.Prepare(ChosenActivation(0), gate_size_ - units_, method));
  TENON_RETURN_IF_ERROR(candidate_.Prepare(ChosenActivation(1), units_, method));
  if (count == 2) return absl::OkStatus();
  TENON_RETURN_IF_ERROR(output_gate_.Prepare(ChosenActivation(0), units_, method));
  return cell_output_.Prepare(ChosenActivation(2), units_, method);
}

int64_t Sweep::StateIndex(int64_t row) const {
  return form_->batch_first ? row * DirectionCount(*form_) + direction_ : direction_ * rows_ + row;
}

int64_t Sweep::OutputIndex(int64_t time, int64_t row) const {
  const int64_t directions = DirectionCount(*form_);
  return form_->batch_first ? (row * steps_ + time) * directions + direction_
                            : (time * directions + direction_) * rows_ + row;
}

absl::Status Sweep::Run(const KernelArgs& args) const {
  TENON_RETURN_IF_ERROR(Begin(args));
  for (int64_t step = 0; step < steps_; ++step) TENON_RETURN_IF_ERROR(Step(args, step));
  End(args);
  return absl::OkStatus();
}

absl::Status Sweep::Begin(const KernelArgs& args) const {
  const auto load = [&](Operand initial, const ScratchArray<float>& state, int64_t size) {
    for (int64_t row = 0; row < rows_; ++row) {
      float* const target = state.In(args.scratch).data() + row * size;
      if (const float* source = Optional(args, initial)) {
        std::copy_n(source + StateIndex(row) * size, size, target);
      } else {
        std::fill_n(target, size, 0);
      }
    }
  };
  load(kInitialHidden, hidden_, hidden_size_);
  load(kInitialCell, cell_, units_);
  // Rows that have ended still take part in the second product.
  if (has_[kLengths]) std::ranges::fill(second_input_.In(args.scratch), 0);
  for (int64_t row = 0; row < rows_; ++row) {
    const int64_t length = LengthOf(args, row);
    if (length < 0 || length > steps_) {
      return Invalid("a sequence length is out of range for ", steps_, " steps");
    }
    for (int64_t time = length; time < steps_; ++time) {
      std::fill_n(args.out<float>(0) + OutputIndex(time, row) * hidden_size_, hidden_size_, 0);
    }
  }
  return layers_.input.Run(args.in<float>(kSequence), from_input_.In(args.scratch).data(), args);
}

absl::Status Sweep::Step(const KernelArgs& args, int64_t step) const {
  const auto at = [&](const ScratchArray<float>& array, int64_t offset) {
    return array.In(args.scratch).data() + offset;
  };
  const bool backward = direction_ == 1 || form_->direction == RecurrentDirection::kReverse;
  const auto for_each_row = [&](const auto& visit) -> absl::Status {
    for (int64_t i = 0; i < rows_; ++i) {
      const int64_t length = LengthOf(args, i);
      if (step >= length) continue;
      const int64_t time = backward ? length - 1 - step : step;
      const int64_t input = form_->batch_first ? i * steps_ + time : time * rows_ + i;
      const Row row = {at(from_input_, input * gate_size_),
                       at(sums_, i * recurrent_size_),
                       at(gates_, i * gate_size_),
                       at(hidden_, i * hidden_size_),
                       at(cell_, i * units_),
                       at(second_input_, i * units_),
                       at(second_output_, i * hidden_size_)};
      TENON_RETURN_IF_ERROR(visit(row, OutputIndex(time, i)));
    }
    return absl::OkStatus();
  };

  TENON_RETURN_IF_ERROR(layers_.recurrent.Run(at(hidden_, 0), at(sums_, 0), args));
  if (form_->cell != RecurrentCell::kSimple) {
    TENON_RETURN_IF_ERROR(for_each_row([&](const Row& row, int64_t /*output*/) {
      return form_->cell == RecurrentCell::kLstm ? BeginLstm(args, row) : BeginGru(args, row);
    }));
  }
  if (layers_.second) {
    TENON_RETURN_IF_ERROR(layers_.second->Run(at(second_input_, 0), at(second_output_, 0), args));
  }
  return for_each_row([&](const Row& row, int64_t output) {
    const absl::Status status = EndRow(args, row);
    std::copy_n(row.hidden, hidden_size_, args.out<float>(0) + output * hidden_size_);
    return status;
  });
}

void Sweep::End(const KernelArgs& args) const {
  for (int output = 1; output < output_count_; ++output) {
    const int64_t size = output == 1 ? hidden_size_ : units_;
    const float* const state = (output == 1 ? hidden_ : cell_).In(args.scratch).data();
    for (int64_t row = 0; row < rows_; ++row) {
      float* const target = args.out<float>(output) + StateIndex(row) * size;
      std::copy_n(state + row * size, size, target);
      // As in ONNX Runtime, an empty row ends with zeros, not with its initial state.
      if (has_[kLengths] && LengthOf(args, row) == 0) std::fill_n(target, size, 0);
    }
  }
}

void Sweep::Clip(float* sums, int64_t count) const {
  Bound(sums, count, {-form_->clip, form_->clip});
}

void Sweep::AddInputPart(const Row& row, int64_t gates) const {
  const auto& limits = form_->lstm.sum_limits;
  if (!limits) {
    for (int64_t i = 0; i < gates * units_; ++i) row.sums[i] += row.from_input[i];
    return;
  }
  for (int64_t gate = 0; gate < gates; ++gate) {
    const float limit = (*limits)[gate];
    for (int64_t i = gate * units_; i < (gate + 1) * units_; ++i) {
      row.sums[i] += std::min(std::max(row.from_input[i], -limit), limit);
    }
    Bound(row.sums + gate * units_, units_, {-limit, limit});
  }
}

absl::Status Sweep::EndRow(const KernelArgs& args, const Row& row) const {
  if (form_->cell == RecurrentCell::kGru) return EndGru(args, row);
  if (form_->cell == RecurrentCell::kSimple) {
    AddInputPart(row, 1);
    Clip(row.sums, units_);
    return candidate_.Run(row.sums, row.hidden, args);
  }
  if (layers_.second) {
    std::copy_n(row.second_output, hidden_size_, row.hidden);
    Bound(row.hidden, hidden_size_, form_->lstm.projection_bounds);
  }
  return absl::OkStatus();
}

absl::Status Sweep::BeginGru(const KernelArgs& args, const Row& row) const {
  AddInputPart(row, 2);
  Clip(row.sums, 2 * units_);
  TENON_RETURN_IF_ERROR(leading_gates_.Run(row.sums, row.gates, args));
  const float* const reset = row.gates + units_;
  const float* const state = layers_.second ? row.hidden : row.sums + 2 * units_;
  for (int64_t i = 0; i < units_; ++i) row.second_input[i] = reset[i] * state[i];
  return absl::OkStatus();
}

absl::Status Sweep::EndGru(const KernelArgs& args, const Row& row) const {
  const float* const from_state = layers_.second ? row.second_output : row.second_input;
  for (int64_t i = 0; i < units_; ++i) row.sums[i] = row.from_input[2 * units_ + i] + from_state[i];
  Clip(row.sums, units_);
  float* const candidate = row.gates + 2 * units_;
  TENON_RETURN_IF_ERROR(candidate_.Run(row.sums, candidate, args));
  const float* const update = row.gates;
  for (int64_t i = 0; i < units_; ++i) {
    row.hidden[i] = (1 - update[i]) * candidate[i] + update[i] * row.hidden[i];
  }
  return absl::OkStatus();
}

void Sweep::FinishLstmGate(const KernelArgs& args, const Row& row, int gate) const {
  float* const sums = row.sums + gate * units_;
  if (const float* peepholes = Optional(args, kPeepholes); peepholes && gate != kCandidate) {
    peepholes += (direction_ * 3 + gate) * units_;
    for (int64_t i = 0; i < units_; ++i) sums[i] += peepholes[i] * row.cell[i];
    if (const auto& limits = form_->lstm.sum_limits) {
      Bound(sums, units_, {-(*limits)[gate], (*limits)[gate]});
    }
  }
  if (const float* scales = Optional(args, kNormScales)) {
    NormalizeGate(sums, units_, scales + gate * units_,
                  args.in<float>(kNormBiases) + gate * units_);
  }
  Clip(sums, units_);
}

absl::Status Sweep::BeginLstm(const KernelArgs& args, const Row& row) const {
  float* const result = layers_.second ? row.second_input : row.hidden;
  if (fused_ != nullptr) {
    const auto [low, high] = form_->lstm.cell_bounds;
    fused_->step_lstm(row.from_input, row.sums, row.cell, result, units_, {low, high});
    return absl::OkStatus();
  }
  const auto sums = [&](LstmGate gate) { return row.sums + gate * units_; };
  const auto gate = [&](LstmGate which) { return row.gates + which * units_; };
  // The output gate's peephole looks at the new cell, so its sums are set aside until then.
  const bool output_waits = has_[kPeepholes];
  AddInputPart(row, 4);
  if (output_waits) std::copy_n(sums(kOutputGate), units_, row.second_input);
  for (int which = 0; which < 4; ++which) FinishLstmGate(args, row, which);
  TENON_RETURN_IF_ERROR(leading_gates_.Run(row.sums, row.gates, args));
  TENON_RETURN_IF_ERROR(candidate_.Run(sums(kCandidate), gate(kCandidate), args));

  float* const input = gate(kInputGate);
  float* const forget = gate(kForgetGate);
  float* const candidate = gate(kCandidate);
  if (form_->couple_input_forget) {
    for (int64_t i = 0; i < units_; ++i) forget[i] = 1 - input[i];
  } else if (form_->lstm.input_from_forget) {
    for (int64_t i = 0; i < units_; ++i) input[i] = 1 - forget[i];
  }
  for (int64_t i = 0; i < units_; ++i) {
    row.cell[i] = forget[i] * row.cell[i] + input[i] * candidate[i];
  }
  Bound(row.cell, units_, form_->lstm.cell_bounds);

  float* const output = gate(kOutputGate);
  if (output_waits) {
    std::copy_n(row.second_input, units_, sums(kOutputGate));
    FinishLstmGate(args, row, kOutputGate);
    TENON_RETURN_IF_ERROR(output_gate_.Run(sums(kOutputGate), output, args));
  }
  std::copy_n(row.cell, units_, row.sums);
  TENON_RETURN_IF_ERROR(cell_output_.Run(row.sums, candidate, args));
  for (int64_t i = 0; i < units_; ++i) result[i] = output[i] * candidate[i];
  return absl::OkStatus();
}

}  // namespace tenon::recurrent
