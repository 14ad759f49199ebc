#include "runtime/ops/quantize.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/arithmetic.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

absl::Status CheckScaleLayout(const ScaleLayout& layout, Facts inputs, DataType codes) {
  const Fact& x = inputs[0];
  const Fact& scale = inputs[1];
  TENON_RETURN_IF_ERROR(ExpectFloat(scale, "the scale"));
  if (inputs.has(2)) {
    TENON_RETURN_IF_ERROR(ExpectType(inputs[2], codes, "the zero point"));
    if (!MayEqual(Product(inputs[2].shape), Product(scale.shape))) {
      return Invalid("a zero point of ", ToString(inputs[2].shape), " does not go with a scale of ",
                     ToString(scale.shape));
    }
  }
  if (MayEqual(Product(scale.shape), 1)) return absl::OkStatus();
  if (layout.block_size < 0) return Invalid("the block size cannot be ", layout.block_size);
  TENON_ASSIGN_OR_RETURN(const int axis, ResolveAxis(layout.axis, x.rank()));
  Dims expected = {x.shape[axis]};
  if (layout.block_size > 0) {
    expected = x.shape;
    Dim& size = expected[axis];
    size = size.is_number() ? Dim(DivideRoundingUp(size.number(), layout.block_size)) : Dim();
  }
  if (!std::ranges::equal(scale.shape, expected, MayEqual)) {
    return Invalid("the scale must be a single value or of shape ", ToString(expected), ", but is ",
                   scale.ToString());
  }
  return absl::OkStatus();
}

// Which scale and zero point go with each element of x.
std::vector<int64_t> ScalePositions(const ScaleLayout& layout, const ConstTensor& x,
                                    const ConstTensor& scale) {
  std::vector<int64_t> positions(x.num_elements());
  if (scale.num_elements() == 1) return positions;
  const AroundAxis view(x.shape(), PositiveAxis(layout.axis, x.rank()));
  for (int64_t i = 0; i < x.num_elements(); ++i) {
    const int64_t along = i / view.inner % view.size;
    positions[i] = along;
    if (layout.block_size == 0) continue;
    const int64_t blocks = DivideRoundingUp(view.size, layout.block_size);
    const int64_t block = i / view.inner / view.size * blocks + along / layout.block_size;
    positions[i] = block * view.inner + i % view.inner;
  }
  return positions;
}

double CodeOf(double quotient, double zero_point) {
  return (std::isnan(quotient) ? 0 : std::nearbyint(quotient)) + zero_point;
}

// What Quantize and Dequantize have in common.
template <typename A>
class ScalingOp : public OpWith<A> {
 public:
  using OpWith<A>::OpWith;

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const final {
    std::vector<double> values = ToDoubles(inputs[0]);
    const std::vector<double> scales = ToDoubles(inputs[1]);
    const auto zeros = inputs.has(2) ? ToDoubles(inputs[2]) : std::vector<double>(scales.size());
    const std::vector<int64_t> positions = ScalePositions(layout(), inputs[0], inputs[1]);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Convert(values[i], scales[positions[i]], zeros[positions[i]], inputs[1].type());
    }
    StoreDoubles(values, outputs[0]);
    return absl::OkStatus();
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const final {
    if (input != 0) return false;
    if (Product(inputs[1].shape) == 1) return true;
    return layout().block_size == 0 && axis != PositiveAxis(layout().axis, inputs[0].rank());
  }

 protected:
  const ScaleLayout& layout() const { return this->attributes().layout; }

 private:
  virtual double Convert(double value, double scale, double zero_point,
                         DataType scale_type) const = 0;
};

class QuantizeOp final : public ScalingOp<Quantize> {
 public:
  using ScalingOp::ScalingOp;

  OpTraits traits() const override {
    return {.name = "Quantize", .required_inputs = 2, .max_inputs = 3};
  }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override { return attributes().to; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    if (inputs[0].type == DataType::kBool) return Invalid("the input cannot be bool");
    TENON_RETURN_IF_ERROR(ExpectInteger(outputs[0], "the codes"));
    outputs[0].shape = inputs[0].shape;
    return CheckScaleLayout(layout(), inputs, attributes().to);
  }

 private:
  double Convert(double value, double scale, double zero_point,
                 DataType scale_type) const override {
    // Near a tie, the precision of the division decides the code.
    const double quotient = value / scale;
    return CodeOf(scale_type == DataType::kFloat64 ? quotient : static_cast<float>(quotient),
                  zero_point);
  }
};

class DequantizeOp final : public ScalingOp<Dequantize> {
 public:
  using ScalingOp::ScalingOp;

  OpTraits traits() const override {
    return {.name = "Dequantize",
            .required_inputs = 2,
            .max_inputs = 3,
            .defers_folding = !attributes().fold};
  }

  DataType OutputType(int /*output*/, Facts inputs) const override { return inputs[1].type; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectInteger(inputs[0], "the codes"));
    outputs[0].shape = inputs[0].shape;
    return CheckScaleLayout(layout(), inputs, inputs[0].type);
  }

 private:
  double Convert(double value, double scale, double zero_point,
                 DataType /*scale_type*/) const override {
    return (value - zero_point) * scale;
  }
};

class DynamicQuantizeOp final : public OpWith<DynamicQuantize> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "DynamicQuantize", .max_outputs = 3}; }

  DataType OutputType(int output, Facts /*inputs*/) const override {
    return output == 1 ? DataType::kFloat32 : DataType::kUint8;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    outputs[0].shape = inputs[0].shape;
    return ExpectType(inputs[0], DataType::kFloat32, "the input");
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    float low = 0;
    float high = 0;
    for (const float value : inputs[0].values<float>()) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    const float scale = high == low ? 1 : (high - low) / 255;
    const double zero_point = std::min(CodeOf(-low / scale, 0), 255.0);
    std::vector<double> codes;
    for (const float value : inputs[0].values<float>()) {
      codes.push_back(CodeOf(value / scale, zero_point));
    }
    StoreDoubles(codes, outputs[0]);
    if (outputs.size() > 1) outputs[1].mutable_values<float>()[0] = scale;
    if (outputs.size() > 2) StoreDoubles({&zero_point, 1}, outputs[2]);
    return absl::OkStatus();
  }
};

class FlipSignOp final : public OpWith<FlipSign> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "FlipSign", .kind = OpKind::kElementwise}; }

  DataType OutputType(int /*output*/, Facts inputs) const override {
    return inputs[0].type == DataType::kInt8 ? DataType::kUint8 : DataType::kInt8;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    outputs[0].shape = inputs[0].shape;
    if (inputs[0].type == DataType::kInt8) return absl::OkStatus();
    return ExpectType(inputs[0], DataType::kUint8, "an input that is not int8");
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    std::ranges::transform(inputs[0].bytes(), outputs[0].mutable_bytes().begin(),
                           [](std::byte code) { return code ^ std::byte{0x80}; });
    return absl::OkStatus();
  }
};

}  // namespace

OpPtr MakeOp(Quantize attributes) { return std::make_shared<QuantizeOp>(attributes); }
OpPtr MakeOp(Dequantize attributes) { return std::make_shared<DequantizeOp>(attributes); }
OpPtr MakeOp(DynamicQuantize attributes) { return std::make_shared<DynamicQuantizeOp>(attributes); }
OpPtr MakeOp(FlipSign attributes) { return std::make_shared<FlipSignOp>(attributes); }

}  // namespace tenon
