#include "runtime/import/tflite/lowering.h"

#include "runtime/ops/cast.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/unary.h"
#include "runtime/tensor/elements.h"

namespace tenon::tflite {

absl::Status Lowering::Apply(const OperatorRule& rule, Scope& scope, const schema::Operator& op) {
  Lowering lowering(scope, op);
  if (lowering.Check(lowering.ReadOperands(rule))) rule.lower(lowering);
  return scope.builder().TakeStatus();
}

absl::Status Lowering::ReadOperands(const OperatorRule& rule) {
  for (const int32_t tensor : ToVector(op_.inputs())) {
    const TensorSpec*& spec = inputs_.emplace_back();
    if (tensor == -1) continue;
    TENON_ASSIGN_OR_RETURN(spec, scope_.Spec(tensor));
  }
  for (const int32_t tensor : ToVector(op_.outputs())) {
    TENON_ASSIGN_OR_RETURN(outputs_.emplace_back(), scope_.Spec(tensor));
  }
  if (input_count() > rule.max_inputs) {
    return Invalid("takes at most ", rule.max_inputs, " inputs, but got ", input_count());
  }
  const int needed = rule.max_inputs == kAnyCount ? input_count() : 0;
  for (int i = 0; i < std::max(needed, rule.required_inputs); ++i) {
    if (!has_input(i)) return Invalid("input ", i, " is missing");
  }
  if (rule.outputs == kAnyCount ? outputs_.empty() : output_count() != rule.outputs) {
    return Invalid("cannot have ", output_count(), " outputs");
  }
  return absl::OkStatus();
}

const void* Lowering::EmptyTable() {
  // The root's offset, a vtable that lists no fields, and the table's distance from that vtable.
  alignas(4) static constexpr uint8_t kBytes[] = {8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes;
}

bool Lowering::Check(const absl::Status& status) {
  Fail(status);
  return ok();
}

ValueId Lowering::Raw(int input) {
  if (!has_input(input)) return kNoValue;
  const absl::StatusOr<ValueId> value = scope_.Value(op_.inputs()->Get(input));
  return Check(value.status()) ? *value : kNoValue;
}

ValueId Lowering::Real(int input) {
  if (!has_input(input) || !inputs_[input]->is_quantized()) return Raw(input);
  return Dequantized(Raw(input), *inputs_[input]);
}

ValueId Lowering::Movable(int input) {
  const ValueId raw = Raw(input);
  // Constant codes fold as they are, and the axis of per-axis scales may be about to move.
  return fact(raw).constant || inputs_[input]->is_per_axis() ? raw : Real(input);
}

ValueId Lowering::List(int input) {
  const ValueId raw = Raw(input);
  if (raw == kNoValue || !Check(ExpectInteger(fact(raw), absl::StrCat("input ", input)))) {
    return kNoValue;
  }
  const ValueId wide = Converted(raw, DataType::kInt64);
  return fact(wide).rank() == 1 ? wide : Add(Reshape{}, {wide, Integers({-1})});
}

std::vector<int64_t> Lowering::ConstantList(int input, absl::string_view what) {
  const Fact& list = fact(List(input));
  if (!list.constant) {
    Fail(Unsupported(what, " must be a constant"));
  } else if (list.num_elements() > kMaxRank) {
    Fail(Invalid(what, " has too many entries"));
  }
  return ok() ? *list.Integers() : std::vector<int64_t>();
}

int64_t Lowering::ConstantAxis(int input) {
  const std::vector<int64_t> axes = ConstantList(input, "the axis");
  if (axes.size() == 1) return axes[0];
  Fail(Invalid("takes one axis, but got ", axes.size()));
  return 0;
}

void Lowering::Write(ValueId value, int output) {
  const TensorSpec& spec = *outputs_[output];
  if (spec.is_quantized() && fact(value).type == DataType::kFloat32) value = Quantized(value, spec);
  if (ok()) Fail(scope_.Assign(op_.outputs()->Get(output), value));
}

void Lowering::WriteMoved(ValueId value, int input, int output) {
  const TensorSpec& spec = *inputs_[input];
  Write(fact(value).type == spec.info.type ? value : Quantized(value, spec), output);
}

ValueIds Lowering::WithQuantization(ValueId value, const TensorSpec& spec) {
  if (!spec.info.quantization) {
    Fail(Invalid("a tensor of ", spec.info.ToString(), " has no quantisation scale"));
    return {};
  }
  const auto& [scales, offsets, axis] = *spec.info.quantization;
  TensorShape shape;
  if (spec.is_per_axis()) {
    shape.push_back(std::ssize(scales));
    Fail(scope_.import().file.Charge(std::ssize(scales)));
  }
  if (!ok()) return {};
  return {value,
          builder().Constant(
              TensorOfDoubles(DataType::kFloat32, shape, {scales.begin(), scales.end()})),
          builder().Constant(TensorOfIntegers(spec.info.type, shape, offsets))};
}

ValueId Lowering::Dequantized(ValueId codes, const TensorSpec& spec) {
  const ValueIds operands = WithQuantization(codes, spec);
  return ok() ? Add(Dequantize{{spec.info.quantization->axis}}, operands) : kNoValue;
}

ValueId Lowering::Quantized(ValueId real, const TensorSpec& spec) {
  const ValueIds operands = WithQuantization(real, spec);
  return ok() ? Add(Quantize{spec.info.type, {spec.info.quantization->axis}}, operands) : kNoValue;
}

Clamp Lowering::ClampOf(schema::Activation activation) {
  using enum schema::Activation;
  if (activation == RELU) return {.low = 0};
  if (activation == RELU6) return {0, 6};
  if (activation == RELU_N1_TO_1) return {-1, 1};
  if (activation != NONE) {
    // LiteRT's kernels do not agree on what these mean: most skip them.
    Fail(Unsupported(
        "the fused activation ",
        NameOrNumber(schema::EnumNameActivation(activation), static_cast<int>(activation)),
        " is not supported"));
  }
  return {};
}

ValueId Lowering::Activated(ValueId value, schema::Activation activation) {
  const Clamp clamp = ClampOf(activation);
  return clamp == Clamp{} ? value : Add(Unary{UnaryKind::kClip, clamp.low, clamp.high}, {value});
}

ValueId Lowering::Converted(ValueId value, DataType type) {
  return value == kNoValue || fact(value).type == type ? value : Add(Cast{type}, {value});
}

ValueId Lowering::Entry(ValueId list, int64_t index) {
  return Add(Gather{}, {list, Integers({index})});
}

ValueId Lowering::SizeAlong(ValueId value, int64_t axis) {
  return Entry(Add(Shape{}, {value}), axis);
}

ValueId Lowering::Joined(const ValueIds& lists) {
  return lists.empty() ? Integers({}) : Add(Concat{}, lists);
}

int Lowering::RankOf(ValueId value) {
  if (!fact(value).has_rank) Fail(Unsupported("the rank of an input must be known at load"));
  return fact(value).rank();
}

}  // namespace tenon::tflite
