#include "runtime/ops/recurrent.h"

#include <algorithm>

#include "runtime/ops/codes.h"
#include "runtime/ops/recurrent_sweep.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace recurrent {
namespace {

// Checks an operand that is present.
absl::Status ExpectOperand(Facts inputs, Operand operand, DataType type, const Dims& shape) {
  constexpr std::array<const char*, kOperandCount> kNames = {
      "the input",           "the input weights",      "the recurrent weights",
      "the biases",          "the sequence lengths",   "the initial hidden state",
      "the initial cell",    "the peepholes",          "the projection weights",
      "the projection bias", "the normalising scales", "the normalising biases"};
  const Fact* fact = inputs.find(operand);
  if (fact == nullptr) return absl::OkStatus();
  TENON_RETURN_IF_ERROR(ExpectType(*fact, type, kNames[operand]));
  if (std::ranges::equal(fact->shape, shape, MayEqual)) return absl::OkStatus();
  return Invalid(kNames[operand], " must be ", ToString(shape), ", not ", ToString(fact->shape));
}

absl::Status ExpectWeights(Facts inputs, Operand operand, const Dims& shape,
                           const std::optional<RecurrentQuantization>& quantization) {
  if (!quantization) return ExpectOperand(inputs, operand, inputs[kSequence].type, shape);
  TENON_RETURN_IF_ERROR(ExpectType(inputs[kSequence], DataType::kFloat32, "the input"));
  if (quantization->codes) TENON_RETURN_IF_ERROR(CheckCodes(*quantization->codes));
  if (!MayEqual(shape[shape.size() - 2], std::ssize(quantization->weight_scales))) {
    return Invalid("quantised weights need a scale for each row");
  }
  return ExpectOperand(inputs, operand, DataType::kInt8, shape);
}

absl::Status CheckForm(const Recurrent& form, Facts inputs, size_t output_count) {
  const int64_t activations = ActivationCount(form) * DirectionCount(form);
  if (!form.activations.empty() && std::ssize(form.activations) != activations) {
    return Invalid("takes ", activations, " activations, but got ", form.activations.size());
  }
  for (const RecurrentActivation& activation : form.activations) {
    if (activation.function && activation.function->kind > UnaryKind::kClip) {
      return Invalid("an activation must give floats");
    }
  }
  if (!(form.clip > 0)) return Invalid("the clip must be positive");
  if (inputs.has(kNormScales) != inputs.has(kNormBiases)) {
    return Invalid("layer normalisation needs both scales and biases");
  }
  const bool is_lstm = form.cell == RecurrentCell::kLstm;
  if (!is_lstm && (output_count > 2 || inputs.has(kInitialCell) || inputs.has(kPeepholes))) {
    return Invalid("only an LSTM has a cell state");
  }
  const bool is_extended = inputs.has(kProjectionWeights) || inputs.has(kNormScales) ||
                           form.lstm.input || form.lstm.recurrent;
  if (is_extended && (!is_lstm || DirectionCount(form) > 1)) {
    return Unsupported("projection, normalisation and quantisation need an LSTM of one direction");
  }
  return absl::OkStatus();
}

class RecurrentOp final : public OpWith<Recurrent> {
 public:
  explicit RecurrentOp(Recurrent form, std::vector<Layers> packed = {})
      : OpWith(std::move(form)), packed_(std::move(packed)) {}

  OpTraits traits() const override {
    constexpr std::array kNames = {"Rnn", "Gru", "Lstm"};
    return {.name = kNames[static_cast<int>(attributes().cell)],
            .required_inputs = 3,
            .max_inputs = kOperandCount,
            .max_outputs = 3};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Recurrent& form = attributes();
    const Fact& x = inputs[kSequence];
    TENON_RETURN_IF_ERROR(CheckForm(form, inputs, outputs.size()));
    TENON_RETURN_IF_ERROR(ExpectFloat(x, "the input"));
    TENON_RETURN_IF_ERROR(ExpectRank(x, 3, "the input"));
    TENON_RETURN_IF_ERROR(ExpectRank(inputs[kRecurrentWeights], 3, "the recurrent weights"));
    const Dim directions = DirectionCount(form);
    const Dim& steps = x.shape[form.batch_first ? 1 : 0];
    const Dim& rows = x.shape[form.batch_first ? 0 : 1];
    const Dim& hidden = inputs[kRecurrentWeights].shape[2];
    const Dim units = inputs.has(kProjectionWeights)
                          ? inputs[kRecurrentWeights].shape[1] / GateCount(form)
                          : hidden;
    const Dim gates = units * GateCount(form);
    const auto state = [&](const Dim& size) {
      return form.batch_first ? Dims{rows, directions, size} : Dims{directions, rows, size};
    };
    if (units == 0 || hidden == 0) return Invalid("there must be at least one unit");
    if (units.is_number() && !(gates * 2).is_number()) return Invalid("there are too many units");
    for (const absl::Status& status : {
             ExpectWeights(inputs, kInputWeights, {directions, gates, x.shape[2]}, form.lstm.input),
             ExpectWeights(inputs, kRecurrentWeights, {directions, gates, hidden},
                           form.lstm.recurrent),
             ExpectOperand(inputs, kBiases, x.type, {directions, gates * 2}),
             ExpectOperand(inputs, kLengths, DataType::kInt32, {rows}),
             ExpectOperand(inputs, kInitialHidden, x.type, state(hidden)),
             ExpectOperand(inputs, kInitialCell, x.type, state(units)),
             ExpectOperand(inputs, kPeepholes, x.type, {directions, units * 3}),
             ExpectWeights(inputs, kProjectionWeights, {hidden, units}, form.lstm.projection),
             ExpectOperand(inputs, kProjectionBias, x.type, {hidden}),
             ExpectOperand(inputs, kNormScales, x.type, {gates}),
             ExpectOperand(inputs, kNormBiases, x.type, {gates}),
         }) {
      TENON_RETURN_IF_ERROR(status);
    }
    outputs[0].shape = state(hidden);
    outputs[0].shape.insert(outputs[0].shape.begin() + (form.batch_first ? 1 : 0), steps);
    if (outputs.size() > 1) outputs[1].shape = state(hidden);
    if (outputs.size() > 2) outputs[2].shape = state(units);
    return absl::OkStatus();
  }

  // The same steps in float32, on the reference evaluations of their products and activations.
  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    std::vector<OwnedTensor> converted(inputs.size());
    std::vector<Fact> facts(inputs.size());
    std::vector<const Fact*> operands(inputs.size());
    std::vector<const void*> sources(inputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      if (!inputs.has(i)) continue;
      const ConstTensor* input = &inputs[i];
      if (IsFloat(input->type())) {
        converted[i] = TensorOfDoubles(DataType::kFloat32, input->shape(), ToDoubles(*input));
        input = &converted[i];
      }
      facts[i] = Fact::Of(input->info());
      operands[i] = &facts[i];
      sources[i] = input->bytes().data();
    }
    std::vector<OwnedTensor> results(outputs.size());
    std::vector<void*> targets;
    for (size_t i = 0; i < outputs.size(); ++i) {
      TENON_ASSIGN_OR_RETURN(results[i], OwnedTensor::Allocate({outputs[i].shape()}));
      targets.push_back(results[i].buffer().data());
    }
    TENON_ASSIGN_OR_RETURN(
        const Kernel kernel,
        Assemble(MakeLayers(attributes(), operands), operands, outputs.size(), Method::kReference));
    TENON_ASSIGN_OR_RETURN(const Buffer scratch, Buffer::Allocate(kernel.scratch_bytes));
    TENON_RETURN_IF_ERROR(kernel.run({sources.data(), targets.data(), scratch.data()}));
    for (size_t i = 0; i < outputs.size(); ++i) StoreDoubles(ToDoubles(results[i]), outputs[i]);
    return absl::OkStatus();
  }

  absl::StatusOr<PackedOp> Pack(Facts inputs, WeightStore& store) const override {
    std::vector<int> weights = {kInputWeights, kRecurrentWeights};
    if (inputs.has(kProjectionWeights)) weights.push_back(kProjectionWeights);
    const auto is_constant = [&](int operand) { return inputs[operand].constant.has_value(); };
    if (inputs[kSequence].type != DataType::kFloat32 ||
        !std::ranges::all_of(weights, is_constant)) {
      return PackedOp{};
    }
    // The shape rule has not seen a node with an input of unknown rank.
    for (int i = 0; i < inputs.size(); ++i) {
      if (inputs.has(i) && !inputs[i].has_rank) return PackedOp{};
    }
    std::vector<Layers> directions = MakeLayers(attributes(), inputs);
    const auto pack = [&](Layer& layer) {
      const absl::Status status = layer.Pack(inputs, store);
      if (!layer.has_absorbed_weights()) std::erase(weights, layer.weights());
      return status;
    };
    for (Layers& layers : directions) {
      TENON_RETURN_IF_ERROR(pack(layers.input));
      TENON_RETURN_IF_ERROR(pack(layers.recurrent));
      if (layers.second) TENON_RETURN_IF_ERROR(pack(*layers.second));
    }
    return PackedOp{std::make_shared<RecurrentOp>(attributes(), std::move(directions)), weights};
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    if (inputs[kSequence].type != DataType::kFloat32) return Kernel{};
    return Assemble(packed_.empty() ? MakeLayers(attributes(), inputs) : packed_, inputs,
                    outputs.size(), Method::kFastest);
  }

  bool KeepsRowsApart(Facts /*inputs*/, int input, int axis) const override {
    if (input == kLengths) return true;
    return (input == kSequence || input == kInitialHidden || input == kInitialCell) &&
           axis == (attributes().batch_first ? 0 : 1);
  }

  int64_t MultiplyAdds(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    Dim weights = 0;
    for (const Operand operand : {kInputWeights, kRecurrentWeights, kProjectionWeights}) {
      if (inputs.has(operand)) weights = weights + Product(inputs[operand].shape);
    }
    const Dim count = weights * Product(inputs[kSequence].shape, 0, 2);
    return count.is_number() ? CountWork(count.number(), 1) : 0;
  }

 private:
  absl::StatusOr<Kernel> Assemble(std::vector<Layers> directions, Facts inputs, size_t output_count,
                                  Method method) const {
    std::vector<Sweep> sweeps;
    Kernel kernel;
    for (int i = 0; i < std::ssize(directions); ++i) {
      TENON_ASSIGN_OR_RETURN(Sweep sweep, Sweep::Prepare(attributes(), i, std::move(directions[i]),
                                                         inputs, output_count, method));
      kernel.scratch_bytes = std::max(kernel.scratch_bytes, sweep.scratch_bytes());
      sweeps.push_back(std::move(sweep));
    }
    kernel.name = absl::StrCat("steps of ", sweeps[0].product_name());
    kernel.run = [sweeps = std::move(sweeps)](const KernelArgs& args) {
      for (const Sweep& sweep : sweeps) TENON_RETURN_IF_ERROR(sweep.Run(args));
      return absl::OkStatus();
    };
    return kernel;
  }

  std::vector<Layers> packed_;
};

}  // namespace
}  // namespace recurrent

OpPtr MakeOp(Recurrent attributes) {
  return std::make_shared<recurrent::RecurrentOp>(std::move(attributes));
}

}  // namespace tenon
