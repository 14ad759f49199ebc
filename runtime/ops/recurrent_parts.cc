#include "runtime/ops/recurrent_parts.h"

#include <algorithm>

#include "runtime/ops/matmul.h"
#include "runtime/ops/quantize.h"
#include "runtime/tensor/elements.h"

namespace tenon::recurrent {
namespace {

// The elements of `whole` from `first` on, as a tensor of `shape`.
absl::StatusOr<Fact> PartOf(const Fact& whole, int64_t first, const TensorShape& shape) {
  const TensorInfo info = {shape, whole.type};
  if (!whole.constant) return Fact::Of(info);
  const size_t width = SizeOf(whole.type);
  const Buffer bytes = whole.constant->buffer().Slice(first * width, NumElements(shape) * width);
  TENON_ASSIGN_OR_RETURN(OwnedTensor part, OwnedTensor::Create(info, bytes));
  return Fact::OfConstant(std::move(part));
}

Fact SingleValue(DataType type, double value) {
  return Fact::OfConstant(TensorOfDoubles(type, {}, {value}));
}

Arithmetic ArithmeticOf(const std::optional<RecurrentQuantization>& quantization) {
  if (!quantization) return PlainProduct{};
  if (quantization->codes) return IntegerProduct{};
  return DynamicProduct{quantization->range, {quantization->weight_scales, {0}}};
}

}  // namespace

Layer::Layer(const Source& source, std::optional<RecurrentQuantization> quantization)
    : source_(source),
      quantization_(std::move(quantization)),
      quantize_(MakeOp(Quantize{})),
      product_(MakeOp(MatMul{.transpose_b = true, .arithmetic = ArithmeticOf(quantization_)})) {}

absl::StatusOr<InnerOp::InputFacts> Layer::ProductFacts(Facts operands, Dim input_rows) const {
  const Fact& weights = operands[source_.weights];
  const int64_t depth = weights.shape.back().number();
  InnerOp::InputFacts facts(codes() != nullptr ? 4 : 3);
  facts[0] = Fact{codes() != nullptr ? DataType::kInt8 : DataType::kFloat32, {input_rows, depth}};
  TENON_ASSIGN_OR_RETURN(facts[1],
                         PartOf(weights, source_.first_row * depth, {source_.rows, depth}));
  if (codes() != nullptr) {
    facts[3] = SingleValue(DataType::kInt8, codes()->zero_point - quantization_->code_shift);
  } else if (operands.has(source_.bias)) {
    TENON_ASSIGN_OR_RETURN(facts[2],
                           PartOf(operands[source_.bias], source_.first_bias, {source_.rows}));
  }
  return facts;
}

absl::Status Layer::Pack(Facts operands, WeightStore& store) {
  TENON_ASSIGN_OR_RETURN(const InnerOp::InputFacts facts, ProductFacts(operands, Dim::Of(1)));
  return product_.Pack(facts, store);
}

absl::Status Layer::Prepare(Facts operands, int64_t input_rows, Method method) {
  TENON_ASSIGN_OR_RETURN(InnerOp::InputFacts facts, ProductFacts(operands, input_rows));
  const Fact input = *facts[0];
  input_rows_ = input_rows;
  weight_offset_ = source_.first_row * input.shape[1].number() * SizeOf(facts[1]->type);
  has_bias_ = operands.has(source_.bias);
  TENON_RETURN_IF_ERROR(product_.Prepare(std::move(facts), method));
  if (codes() != nullptr) {
    TENON_RETURN_IF_ERROR(quantize_.Prepare(
        {Fact{DataType::kFloat32, input.shape}, SingleValue(DataType::kFloat32, codes()->scale),
         SingleValue(DataType::kInt8, codes()->zero_point)},
        method));
  }
  // The two kernels take the start of the scratch.
  layout_.Add<std::byte>(
      std::max(product_.kernel().scratch_bytes, quantize_.kernel().scratch_bytes));
  if (codes() != nullptr) {
    codes_ = layout_.Add<int8_t>(input.num_elements());
    sums_ = layout_.Add<int32_t>(input_rows * source_.rows);
  }
  return absl::OkStatus();
}

absl::Status Layer::Run(const float* input, float* output, const KernelArgs& args) const {
  const auto* weights = args.in<std::byte>(source_.weights);
  if (weights != nullptr) weights += weight_offset_;
  const float* const bias = has_bias_ ? args.in<float>(source_.bias) + source_.first_bias : nullptr;
  if (codes() == nullptr) return product_.Run({input, weights, bias}, output, args);

  int8_t* const rounded = codes_.In(args.scratch).data();
  int32_t* sums = sums_.In(args.scratch).data();
  TENON_RETURN_IF_ERROR(quantize_.Run({input}, rounded, args));
  TENON_RETURN_IF_ERROR(product_.Run({rounded, weights}, sums, args));
  const float input_scale = codes()->scale;
  const float* const scales = quantization_->weight_scales.data();
  for (int64_t row = 0; row < input_rows_; ++row) {
    for (int64_t i = 0; i < source_.rows; ++i) {
      *output++ = static_cast<float>(*sums++) * (input_scale * scales[i]) + (bias ? bias[i] : 0);
    }
  }
  return absl::OkStatus();
}

absl::Status Activation::Prepare(const RecurrentActivation& form, int64_t count, Method method) {
  form_ = form;
  count_ = count;
  if (!form.function) return absl::OkStatus();
  function_ = InnerOp(MakeOp(*form.function));
  return function_.Prepare({Fact{DataType::kFloat32, {count}}}, method);
}

absl::Status Activation::Run(float* input, float* output, const KernelArgs& args) const {
  if (form_.inner_scale != 1) {
    for (int64_t i = 0; i < count_; ++i) input[i] *= form_.inner_scale;
  }
  if (form_.function) {
    TENON_RETURN_IF_ERROR(function_.Run({input}, output, args));
  } else {
    std::copy_n(input, count_, output);
  }
  if (form_.outer_scale != 1 || form_.offset != 0) {
    for (int64_t i = 0; i < count_; ++i) output[i] = output[i] * form_.outer_scale + form_.offset;
  }
  return absl::OkStatus();
}

std::vector<Layers> MakeLayers(const Recurrent& form, Facts operands) {
  const int64_t rows = operands[kInputWeights].shape[1].number();
  const bool resets_first = form.cell == RecurrentCell::kGru && !form.linear_before_reset;
  const int64_t early = resets_first ? rows / 3 * 2 : rows;
  std::vector<Layers> directions;
  for (int64_t first = 0; std::ssize(directions) < DirectionCount(form); first += rows) {
    Layers& layers = directions.emplace_back();
    layers.input = Layer({kInputWeights, first, rows, kBiases, 2 * first}, form.lstm.input);
    layers.recurrent =
        Layer({kRecurrentWeights, first, early, kBiases, 2 * first + rows}, form.lstm.recurrent);
    if (resets_first) {
      layers.second = Layer(
          {kRecurrentWeights, first + early, rows - early, kBiases, 2 * first + rows + early}, {});
    } else if (const Fact* projection = operands.find(kProjectionWeights)) {
      layers.second =
          Layer({kProjectionWeights, 0, projection->shape[0].number(), kProjectionBias, 0},
                form.lstm.projection);
    }
  }
  return directions;
}

}  // namespace tenon::recurrent
