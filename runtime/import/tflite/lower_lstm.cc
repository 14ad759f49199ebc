// UNIDIRECTIONAL_SEQUENCE_LSTM, in its float, dynamic-range and integer forms.
//
// The integer form keeps its products on codes, and saturates where LiteRT's 16-bit sums do. Its
// gates and cell are float32, which is finer than LiteRT's fixed point.
#include <algorithm>
#include <cmath>

#include "runtime/import/tflite/operators.h"
#include "runtime/import/tflite/weights.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/shape.h"

namespace tenon::tflite {
namespace {

// Where the file's operands start. Each group has one for the input, forget, cell and output gates,
// but the peepholes, which have none for the cell.
enum LstmInput : uint8_t {
  kFirstInputWeights = 1,
  kFirstRecurrentWeights = 5,
  kFirstPeephole = 9,
  kFirstBias = 12,
  kProjection = 16,
  kProjectionOffset = 17,
  kOutputState = 18,
  kCellState = 19,
  kFirstNormScale = 20,
};

class LstmLowering {
 public:
  explicit LstmLowering(Lowering& n)
      : n_(n),
        options_(n.options<schema::SequenceLstmOptions>()),
        is_integer_(n.input(0).is_quantized()),
        is_normalized_(n.has_input(kFirstNormScale + 1)),
        has_projection_(n.has_input(kProjection)) {
    // With no input gate of its own, that place holds the forget gate again.
    form_.lstm.input_from_forget = !n.has_input(kFirstInputWeights);
    gates_ = {form_.lstm.input_from_forget ? 1 : 0, 3, 1, 2};
    form_.batch_first = !options_.time_major();
  }

  void Lower() {
    if (!n_.Check(CheckOperands()) || !n_.Check(ReadOptions())) return;
    if (is_integer_ && !n_.Check(ReadIntegerForm())) return;
    const ValueId x = n_.Real(0);
    const ValueId input_weights = Weights(Group(kFirstInputWeights), form_.lstm.input);
    const ValueId recurrent_weights = Weights(Group(kFirstRecurrentWeights), form_.lstm.recurrent);
    const ValueId projection =
        has_projection_ ? Weights({kProjection}, form_.lstm.projection) : kNoValue;
    if (!n_.ok()) return;
    if (is_integer_) SetCodes();

    ValueId biases = kNoValue;
    if (!is_normalized_) {
      const ValueId given = Biases();
      const ValueId none =
          n_.Add(Expand{}, {n_.builder().Scalar(n_.fact(x).type, 0), n_.Add(Shape{}, {given})});
      biases = WithAxis(n_.Add(Concat{}, {given, none}), 0);
    }
    const ValueIds operands = {x,
                               WithAxis(input_weights, 0),
                               WithAxis(recurrent_weights, 0),
                               biases,
                               kNoValue,
                               InitialState(kOutputState),
                               InitialState(kCellState),
                               Peepholes(),
                               projection,
                               ProjectionBias(),
                               is_normalized_ ? Reals(Group(kFirstNormScale)) : kNoValue,
                               is_normalized_ ? Biases() : kNoValue};
    const ValueIds results = n_.builder().Add(form_, operands, 3);
    n_.Write(Stored(WithoutAxis(results[0], state_axis() + 1), kOutputState));
    KeepState(kOutputState, results[1]);
    KeepState(kCellState, results[2]);
  }

 private:
  // The inputs of one kind, in the order of Tenon's gates.
  std::vector<int> Group(int first) const {
    return {first + gates_[0], first + gates_[1], first + gates_[2], first + gates_[3]};
  }
  std::vector<int> PeepholeGroup() const {
    return {kFirstPeephole + gates_[0], kFirstPeephole + 2, kFirstPeephole + 1};
  }
  bool has_peepholes() const { return n_.has_input(kFirstPeephole + 1); }
  // Of the one direction, in a state.
  int state_axis() const { return form_.batch_first ? 1 : 0; }

  ValueId WithAxis(ValueId value, int axis) {
    return n_.Add(Unsqueeze{}, {value, n_.Integers({axis})});
  }
  ValueId WithoutAxis(ValueId value, int axis) {
    return n_.Add(Squeeze{}, {value, n_.Integers({axis})});
  }

  absl::Status CheckOperands() const {
    std::vector<int> needed = {kOutputState, kCellState};
    const auto need = [&](const std::vector<int>& inputs) {
      needed.insert(needed.end(), inputs.begin(), inputs.end());
    };
    for (const int first : {kFirstInputWeights, kFirstRecurrentWeights, kFirstBias}) {
      need(Group(first));
    }
    if (is_normalized_) need(Group(kFirstNormScale));
    if (has_peepholes()) need(PeepholeGroup());
    for (const int input : needed) {
      if (!n_.has_input(input)) return Invalid("input ", input, " is missing");
    }
    for (int input = 1; input < n_.input_count(); ++input) {
      const bool is_read =
          std::ranges::count(needed, input) > 0 ||
          (has_projection_ && (input == kProjection || input == kProjectionOffset));
      if (n_.has_input(input) && !is_read) {
        return Invalid("input ", input, " is given without the others that go with it");
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadOptions() {
    if (options_.diagonal_recurrent_tensors()) {
      return Unsupported("diagonal_recurrent_tensors is not supported");
    }
    if (options_.cell_clip() > 0) {
      form_.lstm.cell_bounds = {-options_.cell_clip(), options_.cell_clip()};
    }
    if (options_.proj_clip() > 0) {
      form_.lstm.projection_bounds = {-options_.proj_clip(), options_.proj_clip()};
    }
    if (options_.activation() == schema::Activation::TANH) return absl::OkStatus();
    if (is_integer_) return Unsupported("an integer LSTM supports only the activation TANH");
    const Clamp clamp = n_.ClampOf(options_.activation());
    const RecurrentActivation chosen = {Unary{UnaryKind::kClip, clamp.low, clamp.high}};
    form_.activations = {{Unary{UnaryKind::kSigmoid}}, chosen, chosen};
    return absl::OkStatus();
  }

  static absl::StatusOr<Affine> AffineOf(const TensorSpec& spec, DataType type) {
    if (spec.info.type != type || !spec.is_quantized() || spec.is_per_axis()) {
      return Unsupported("an integer LSTM is supported only with int8 activations and an int16 ",
                         "cell, each with one scale");
    }
    const Quantization& quantization = *spec.info.quantization;
    return Affine{type, quantization.scales[0], static_cast<int32_t>(quantization.offsets[0])};
  }

  // The operator lists five tensors for their scales alone: each gate's sum, and the cell's output.
  absl::Status ReadIntegerForm() {
    constexpr float kInt16Limit = 32767;
    const auto* listed = n_.op().intermediates();
    if (Count(listed) != 5) return Unsupported("an integer LSTM needs 5 intermediate tensors");
    TENON_ASSIGN_OR_RETURN(cell_output_spec_, n_.scope().Spec(listed->Get(4)));
    TENON_ASSIGN_OR_RETURN(cell_output_, AffineOf(*cell_output_spec_, DataType::kInt8));
    TENON_ASSIGN_OR_RETURN(input_, AffineOf(n_.input(0), DataType::kInt8));
    TENON_ASSIGN_OR_RETURN(state_, AffineOf(n_.input(kOutputState), DataType::kInt8));
    TENON_ASSIGN_OR_RETURN(const Affine cell, AffineOf(n_.input(kCellState), DataType::kInt16));

    LstmExtensions& lstm = form_.lstm;
    form_.clip = kInt16Limit / 4096;  // Gates have 12 fractional bits.
    lstm.sum_limits.emplace().fill(form_.clip);
    for (int gate = 0; gate < 4 && is_normalized_; ++gate) {
      TENON_ASSIGN_OR_RETURN(const TensorSpec* sum, n_.scope().Spec(listed->Get(gates_[gate])));
      TENON_ASSIGN_OR_RETURN(const Affine affine, AffineOf(*sum, DataType::kInt16));
      (*lstm.sum_limits)[gate] = kInt16Limit * affine.scale;
    }
    const float cell_limit = std::min(lstm.cell_bounds.high, kInt16Limit * cell.scale);
    lstm.cell_bounds = {-cell_limit, cell_limit};
    // LiteRT clips the projection's codes about the code 0, whatever the zero point.
    if (const float most = std::trunc(std::min(options_.proj_clip() / state_.scale, 127.0F));
        most > 0) {
      lstm.projection_bounds = {(-most - state_.zero_point) * state_.scale,
                                (most - state_.zero_point) * state_.scale};
    }
    return absl::OkStatus();
  }

  // With no projection, the cell's output codes become the state's as they are.
  void SetCodes() {
    LstmExtensions& lstm = form_.lstm;
    if (!lstm.input || !lstm.recurrent || (has_projection_ && !lstm.projection)) {
      return n_.Fail(Invalid("an integer LSTM needs int8 weights"));
    }
    lstm.input->codes = input_;
    lstm.recurrent->codes = has_projection_ ? state_ : cell_output_;
    if (has_projection_) {
      lstm.projection->codes = cell_output_;
      return;
    }
    lstm.recurrent->code_shift = cell_output_.zero_point - state_.zero_point;
    for (float& scale : lstm.recurrent->weight_scales) scale *= state_.scale / cell_output_.scale;
  }

  // Joins matrices, as codes with a scale for each row if they are quantised.
  ValueId Weights(const std::vector<int>& inputs,
                  std::optional<RecurrentQuantization>& quantization) {
    ValueIds parts;
    for (const int input : inputs) {
      const TensorSpec& spec = n_.input(input);
      parts.push_back(n_.Raw(input));
      if (!spec.is_quantized()) continue;
      if (!spec.constant || spec.constant->rank() != 2) {
        n_.Fail(Unsupported("quantised weights must be constant matrices"));
      }
      if (!n_.Check(CheckSymmetricWeights(spec))) return kNoValue;
      std::vector<float> scales = ScalesOf(n_, spec, 0).scales;
      scales.resize(spec.info.shape[0], float{scales[0]});
      if (!quantization)
        quantization.emplace().range = RangeOf(options_.asymmetric_quantize_inputs());
      std::vector<float>& all = quantization->weight_scales;
      all.insert(all.end(), scales.begin(), scales.end());
    }
    return n_.Add(Concat{}, parts);
  }

  ValueId Reals(const std::vector<int>& inputs) {
    ValueIds parts;
    for (const int input : inputs) {
      const TensorSpec& spec = n_.input(input);
      if (!spec.is_quantized()) {
        parts.push_back(n_.Raw(input));
      } else {
        parts.push_back(Scaled(n_, n_.Raw(input), 1, ScalesOf(n_, spec, 0).scales));
      }
    }
    return n_.Add(Concat{}, parts);
  }

  ValueId Peepholes() { return has_peepholes() ? WithAxis(Reals(PeepholeGroup()), 0) : kNoValue; }

  // An integer bias, whose step is `factor` times the scale of the input `weights`.
  ValueId IntegerBias(int input, float factor, int weights) {
    if (!n_.input(weights).is_quantized()) {
      n_.Fail(Invalid("input ", weights, " has no quantisation scale"));
      return kNoValue;
    }
    return Scaled(n_, n_.Raw(input), factor, ScalesOf(n_, n_.input(weights), 0).scales);
  }

  ValueId Biases() {
    if (!is_integer_) return Reals(Group(kFirstBias));
    ValueIds parts;
    for (const int gate : gates_) {
      parts.push_back(
          is_normalized_ ? IntegerBias(kFirstBias + gate, 1.0F / 1024, kFirstNormScale + gate)
                         : IntegerBias(kFirstBias + gate, input_.scale, kFirstInputWeights + gate));
    }
    return n_.Add(Concat{}, parts);
  }

  ValueId ProjectionBias() {
    if (!is_integer_ || !n_.has_input(kProjectionOffset)) return n_.Raw(kProjectionOffset);
    return IntegerBias(kProjectionOffset, cell_output_.scale, kProjection);
  }

  const TensorSpec& CodesOf(int state) const {
    return state == kOutputState && !has_projection_ ? *cell_output_spec_ : n_.input(state);
  }
  ValueId Stored(ValueId real, int state) {
    return is_integer_ ? n_.Quantized(real, CodesOf(state)) : real;
  }

  ValueId InitialState(int state) {
    const bool is_fresh =
        n_.input(state).is_variable && !n_.scope().IsAssigned(n_.op().inputs()->Get(state));
    // Left out, it is zeros for a batch of any size.
    if (is_fresh && !n_.input(state).constant &&
        (!is_integer_ || form_.lstm.recurrent.value_or(RecurrentQuantization{}).code_shift == 0)) {
      return kNoValue;
    }
    const ValueId real =
        is_integer_ ? n_.Dequantized(n_.Raw(state), CodesOf(state)) : n_.Raw(state);
    const ValueId rows = n_.SizeAlong(n_.Raw(0), 1 - state_axis());
    return WithAxis(n_.Add(Reshape{}, {real, n_.Joined({rows, n_.Integers({-1})})}), state_axis());
  }

  // Later operators of the same run see the state that the layer ended with.
  void KeepState(int state, ValueId last) {
    const ValueId stored = Stored(WithoutAxis(last, state_axis()), state);
    if (n_.ok()) n_.Fail(n_.scope().Assign(n_.op().inputs()->Get(state), stored));
  }

  Lowering& n_;
  const schema::SequenceLstmOptions& options_;
  const bool is_integer_;
  const bool is_normalized_;
  const bool has_projection_;
  std::array<int, 4> gates_;  // The file's index for each of Tenon's gates.
  Recurrent form_;
  // Of the integer form.
  Affine input_;
  Affine state_;
  Affine cell_output_;
  const TensorSpec* cell_output_spec_ = nullptr;
};

}  // namespace

void LowerSequenceLstm(Lowering& n) { LstmLowering(n).Lower(); }

}  // namespace tenon::tflite
