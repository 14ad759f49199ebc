#include "runtime/ops/recurrent.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "runtime/import/onnx/operators.h"

namespace tenon::onnx {
namespace {

// One of activation_alpha and activation_beta: each function that has that parameter takes the
// next entry.
class ParameterQueue {
 public:
  ParameterQueue(NodeContext& n, const std::string& name)
      : values_(n.Optional<std::vector<float>>(name).value_or(std::vector<float>{})) {}

  float Next(float fallback) { return next_ < values_.size() ? values_[next_++] : fallback; }

 private:
  std::vector<float> values_;
  size_t next_ = 0;
};

std::optional<RecurrentActivation> ActivationNamed(const std::string& name, ParameterQueue& alphas,
                                                   ParameterQueue& betas) {
  const auto of = [](UnaryKind kind, double alpha = 0, double beta = 0) {
    return RecurrentActivation{Unary{kind, alpha, beta}};
  };
  if (name == "sigmoid") return of(UnaryKind::kSigmoid);
  if (name == "tanh") return of(UnaryKind::kTanh);
  if (name == "relu") return of(UnaryKind::kClip, 0, kInfinity);
  if (name == "softsign") return of(UnaryKind::kSoftsign);
  if (name == "softplus") return of(UnaryKind::kSoftplus);
  if (name == "leakyrelu") return of(UnaryKind::kLeakyRelu, alphas.Next(0.01F));
  if (name == "thresholdedrelu") return of(UnaryKind::kThresholdedRelu, alphas.Next(1));
  if (name == "elu") return of(UnaryKind::kElu, alphas.Next(1), 1);
  if (name == "hardsigmoid")
    return of(UnaryKind::kHardSigmoid, alphas.Next(0.2F), betas.Next(0.5F));
  if (name == "affine") return {{.outer_scale = alphas.Next(1), .offset = betas.Next(0)}};
  if (name == "scaledtanh") return {{Unary{UnaryKind::kTanh}, betas.Next(1), alphas.Next(1)}};
  return std::nullopt;
}

std::vector<RecurrentActivation> ReadActivations(NodeContext& n) {
  ParameterQueue alphas(n, "activation_alpha");
  ParameterQueue betas(n, "activation_beta");
  std::vector<RecurrentActivation> activations;
  for (const std::string& name : n.Optional<Names>("activations").value_or(Names{})) {
    const auto activation = ActivationNamed(absl::AsciiStrToLower(name), alphas, betas);
    if (!activation) n.Refuse(Unsupported("unsupported activation ", Quoted(name)));
    activations.push_back(activation.value_or(RecurrentActivation{}));
  }
  return activations;
}

ValueIds LowerLayer(NodeContext& n, Recurrent layer) {
  layer.direction =
      n.Choice<RecurrentDirection>("direction", {{"forward", RecurrentDirection::kForward},
                                                 {"reverse", RecurrentDirection::kReverse},
                                                 {"bidirectional", RecurrentDirection::kBoth}});
  layer.batch_first = n.Flag("layout");
  layer.clip = n.Float("clip", layer.clip);
  layer.activations = ReadActivations(n);
  // RNN's default names two, even for one direction.
  if (layer.cell == RecurrentCell::kSimple && layer.direction != RecurrentDirection::kBoth &&
      layer.activations.size() == 2) {
    layer.activations.pop_back();
  }
  const std::optional<int64_t> units = n.Optional<int64_t>("hidden_size");
  const Dims& weights = n.fact(n.Input(2)).shape;
  n.Check(!units || weights.empty() || MayEqual(weights.back(), *units),
          "hidden_size does not fit its weights");
  const int most_outputs = layer.cell == RecurrentCell::kLstm ? 3 : 2;
  return n.builder().Add(std::move(layer), n.InputsFrom(0),
                         std::clamp(n.output_count(), 1, most_outputs));
}

ValueIds LowerRNN(NodeContext& n) { return LowerLayer(n, {.cell = RecurrentCell::kSimple}); }

ValueIds LowerGRU(NodeContext& n) {
  return LowerLayer(
      n, {.cell = RecurrentCell::kGru, .linear_before_reset = n.Flag("linear_before_reset")});
}

ValueIds LowerLSTM(NodeContext& n) {
  return LowerLayer(n,
                    {.cell = RecurrentCell::kLstm, .couple_input_forget = n.Flag("input_forget")});
}

}  // namespace

OperatorTable RecurrentOperators() {
  return {
      {"GRU", LowerGRU},
      {"LSTM", LowerLSTM},
      {"RNN", LowerRNN},
  };
}

}  // namespace tenon::onnx
