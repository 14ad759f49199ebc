#include "runtime/ops/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runtime/base/arithmetic.h"
#include "runtime/kernels/vector/plain_loops.h"
#include "runtime/ops/codes.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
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

// Repeats each row of blocked scales or zero points, so that there is one for each element.
void SpreadBlocks(const AroundAxis& view, int64_t block_size, size_t size, const std::byte* blocks,
                  std::byte* spread) {
  const size_t row = view.inner * size;
  for (int64_t i = 0; i < view.outer;
       ++i, blocks += DivideRoundingUp(view.size, block_size) * row) {
    for (int64_t along = 0; along < view.size; ++along, spread += row) {
      std::memcpy(spread, blocks + along / block_size * row, row);
    }
  }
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

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const final {
    const DataType reals = kQuantizes ? inputs[0].type : outputs[0].type;
    const DataType codes = kQuantizes ? outputs[0].type : inputs[0].type;
    if (inputs[1].num_elements() != 1 || inputs[1].type != DataType::kFloat32 ||
        reals != DataType::kFloat32 || SizeOf(codes) > 2) {
      return WidenedKernel(inputs, outputs[0]);
    }
    return SureKernel(
        VectorKernelName(kQuantizes ? "quantize" : "dequantize"),
        [codes, loops = &ActiveLoops(), has_zero = inputs.has(2),
         plan = PlanBroadcast(inputs, 1, outputs[0], 0.4)](const KernelArgs& args) {
          int64_t zero_point = 0;
          if (has_zero) ConvertElements(codes, args.inputs[2], DataType::kInt64, &zero_point, 1);
          const CodeScale scale = {codes, *args.in<float>(1), static_cast<int32_t>(zero_point)};
          plan.Run(args.inputs, args.outputs[0], args.pool,
                   [&](const void* const* x, void* y, int64_t n) {
                     if (kQuantizes)
                       return loops->quantize(static_cast<const float*>(x[0]), y, n, scale);
                     loops->dequantize(x[0], static_cast<float*>(y), n, scale);
                   });
        });
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const final {
    if (input != 0) return false;
    if (Product(inputs[1].shape) == 1) return true;
    return layout().block_size == 0 && axis != PositiveAxis(layout().axis, inputs[0].rank());
  }

 protected:
  const ScaleLayout& layout() const { return this->attributes().layout; }

 private:
  static constexpr bool kQuantizes = std::is_same_v<A, Quantize>;

  static double Convert(double value, double scale, double zero_point, DataType scale_type) {
    if (!kQuantizes) return (value - zero_point) * scale;
    // Near a tie, the precision of the division decides the code.
    const double quotient = value / scale;
    return NearestCode(scale_type == DataType::kFloat64 ? quotient : static_cast<float>(quotient),
                       zero_point);
  }

  // For any layout and types: scales and zero points are given a shape that broadcasts.
  Kernel WidenedKernel(Facts inputs, const Fact& output) const {
    const bool single = inputs[1].num_elements() == 1;
    const int64_t block_size = single ? 0 : layout().block_size;
    const TensorShape sizes = single ? TensorShape{output.num_elements()} : output.sizes();
    const AroundAxis view(sizes, single ? 0 : PositiveAxis(layout().axis, output.rank()));
    const TensorShape shape = {view.outer, view.size, view.inner};
    const TensorShape scales = block_size > 0 ? shape : TensorShape{single ? 1 : view.size, 1};
    std::vector<TensorInfo> infos;
    std::vector<DataType> types;
    for (int i = 0; i < (inputs.has(2) ? 3 : 2); ++i) {
      infos.push_back({i == 0 ? shape : scales, inputs[i].type});
      types.push_back(inputs[i].type);
    }
    const size_t widest = std::max(SizeOf(types[1]), SizeOf(types.back()));
    const size_t spread_bytes = block_size > 0 ? output.num_elements() * widest : 0;
    const auto convert = [scale_type = types[1]](const auto& blocks) {
      for (size_t i = 0; i < blocks[0].size(); ++i) {
        blocks[0][i] =
            Convert(blocks[0][i], blocks[1][i], blocks[2].empty() ? 0 : blocks[2][i], scale_type);
      }
    };
    const auto run = [=, result = output.type,
                      plan =
                          BroadcastPlan(infos, {shape, output.type}, 5)](const KernelArgs& args) {
      std::array<const void*, 3> operands = {};
      std::copy_n(args.inputs, types.size(), operands.begin());
      for (size_t i = 1; block_size > 0 && i < types.size(); ++i) {
        std::byte* spread = args.scratch + (i - 1) * spread_bytes;
        SpreadBlocks(view, block_size, SizeOf(types[i]), args.in<std::byte>(i), spread);
        operands[i] = spread;
      }
      plan.Run(operands.data(), args.outputs[0], args.pool,
               [&](const void* const* x, void* y, int64_t n) {
                 MapWidened<double>(types, x, result, y, n, convert);
               });
    };
    return SureKernel("widened scaling", run, 2 * spread_bytes);
  }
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

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    return ElementwiseKernel(
        VectorKernelName("flip sign"), inputs, 1, outputs[0], 0.1,
        [flip = ActiveLoops().flip_sign](const void* const* x, void* y, int64_t n) {
          flip(static_cast<const uint8_t*>(x[0]), static_cast<uint8_t*>(y), n);
        });
  }
};

}  // namespace

OpPtr MakeOp(Quantize attributes) { return std::make_shared<QuantizeOp>(attributes); }
OpPtr MakeOp(Dequantize attributes) { return std::make_shared<DequantizeOp>(attributes); }
OpPtr MakeOp(FlipSign attributes) { return std::make_shared<FlipSignOp>(attributes); }

}  // namespace tenon
