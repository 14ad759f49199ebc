// The operands of a recurrent layer, and the products and activations that its steps are made of.
#pragma once

#include <vector>

#include "runtime/ops/inner_op.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/scratch_layout.h"

namespace tenon::recurrent {

enum Operand : uint8_t {
  kSequence,
  kInputWeights,
  kRecurrentWeights,
  kBiases,
  kLengths,
  kInitialHidden,
  kInitialCell,
  kPeepholes,
  kProjectionWeights,
  kProjectionBias,
  kNormScales,
  kNormBiases,
  kOperandCount,
};

inline int64_t GateCount(const Recurrent& form) {
  return form.cell == RecurrentCell::kLstm ? 4 : form.cell == RecurrentCell::kGru ? 3 : 1;
}
inline int64_t ActivationCount(const Recurrent& form) {
  return form.cell == RecurrentCell::kLstm ? 3 : form.cell == RecurrentCell::kGru ? 2 : 1;
}
inline int64_t DirectionCount(const Recurrent& form) {
  return form.direction == RecurrentDirection::kBoth ? 2 : 1;
}

// Multiplies float32 rows by some rows of a weight operand, and adds a part of a bias operand.
class Layer {
 public:
  struct Source {
    Operand weights;
    int64_t first_row;
    int64_t rows;
    Operand bias;
    int64_t first_bias;
  };

  Layer() = default;
  Layer(const Source& source, std::optional<RecurrentQuantization> quantization);

  absl::Status Pack(Facts operands, WeightStore& store);
  Operand weights() const { return source_.weights; }
  bool has_absorbed_weights() const { return product_.has_absorbed(1); }

  absl::Status Prepare(Facts operands, int64_t input_rows, Method method);
  const std::string& kernel_name() const { return product_.kernel().name; }
  size_t scratch_bytes() const { return layout_.bytes(); }

  // `args` holds the operands.
  absl::Status Run(const float* input, float* output, const KernelArgs& args) const;

 private:
  const Affine* codes() const {
    return quantization_ && quantization_->codes ? &*quantization_->codes : nullptr;
  }
  absl::StatusOr<InnerOp::InputFacts> ProductFacts(Facts operands, Dim input_rows) const;

  Source source_ = {};
  std::optional<RecurrentQuantization> quantization_;
  InnerOp quantize_;
  InnerOp product_;
  int64_t input_rows_ = 0;
  int64_t weight_offset_ = 0;  // In bytes.
  bool has_bias_ = false;
  ScratchLayout layout_;
  ScratchArray<int8_t> codes_;
  ScratchArray<int32_t> sums_;
};

// A RecurrentActivation of a fixed number of values.
class Activation {
 public:
  absl::Status Prepare(const RecurrentActivation& form, int64_t count, Method method);
  size_t scratch_bytes() const { return function_.kernel().scratch_bytes; }
  // It may change `input`.
  absl::Status Run(float* input, float* output, const KernelArgs& args) const;

 private:
  RecurrentActivation form_;
  int64_t count_ = 0;
  InnerOp function_;
};

// The products of one direction.
struct Layers {
  Layer input;
  Layer recurrent;
  // A GRU's product with the state after its reset, or an LSTM's projection.
  std::optional<Layer> second;
};

// For each direction. The weights' shapes must be numbers.
std::vector<Layers> MakeLayers(const Recurrent& form, Facts operands);

}  // namespace tenon::recurrent
