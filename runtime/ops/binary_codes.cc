#include "runtime/ops/binary_codes.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/vector_kernel.h"

namespace tenon {
namespace {

// Empty if a scale is so far above the output's that 16-bit weights would be too coarse.
std::optional<WeightedSum> WeightsOfSum(const BinaryQuantization& codes, bool subtracts) {
  constexpr int kLeastShift = 11;  // The error is then at most an eighth of a code.
  constexpr int kMostShift = 22;   // The bias must fit in 32 bits.
  const double a = static_cast<double>(codes.a.scale) / codes.output.scale;
  const double b = static_cast<double>(codes.b.scale) / codes.output.scale;
  const int shift = std::min(14 - std::ilogb(std::max(a, b)), kMostShift);
  if (shift < kLeastShift) return std::nullopt;
  const auto weight = [shift](double ratio) {
    return static_cast<int16_t>(std::min(std::round(std::ldexp(ratio, shift)), 32767.0));
  };
  WeightedSum sum = {weight(a), weight(subtracts ? -b : b), 0, shift};
  sum.bias = (2 * codes.output.zero_point + 1) * (1 << (shift - 1)) -
             sum.a_weight * codes.a.zero_point - sum.b_weight * codes.b.zero_point;
  return sum;
}

Kernel Int8BinaryKernel(const Binary& op, Facts inputs, const Fact& output) {
  const BinaryQuantization& codes = *op.quantization;
  const VectorLoops& loops = ActiveLoops();
  const auto code_of = [&](double real) {
    const double code = std::nearbyint(real / codes.output.scale) + codes.output.zero_point;
    return static_cast<float>(std::clamp(code, -128.0, 127.0));
  };
  const Bounds bounds = {code_of(op.clamp.low), code_of(op.clamp.high)};
  const auto kernel = [&](const char* job, auto loop, auto parameters) {
    return ElementwiseKernel(VectorKernelName(job), inputs, 2, output, 0.4,
                             [=](const void* const* x, void* y, int64_t n) {
                               loop(static_cast<const int8_t*>(x[0]),
                                    static_cast<const int8_t*>(x[1]), static_cast<int8_t*>(y), n,
                                    parameters, bounds);
                             });
  };
  if (op.kind == BinaryKind::kMul) {
    const float scale = static_cast<double>(codes.a.scale) * codes.b.scale / codes.output.scale;

    return kernel(
        "int8 multiply", loops.multiply_codes,
        CodeProduct{codes.a.zero_point, codes.b.zero_point, scale, codes.output.zero_point});
  }
  const std::optional<WeightedSum> sum = WeightsOfSum(codes, op.kind == BinaryKind::kSub);
  return sum ? kernel("int8 add", loops.add_codes, *sum) : Kernel();
}

}  // namespace

Kernel QuantizedBinaryKernel(const Binary& op, Facts inputs, const Fact& output) {
  const CodeScale a = CodeScaleOf(op.quantization->a);
  const CodeScale b = CodeScaleOf(op.quantization->b);
  const CodeScale result = CodeScaleOf(op.quantization->output);
  if (a.type == DataType::kInt8 && b.type == a.type && result.type == a.type) {
    if (Kernel kernel = Int8BinaryKernel(op, inputs, output); kernel.run) return kernel;
  }
  const VectorLoops* loops = &ActiveLoops();
  const BinaryLoop combine = loops->find_binary(op.kind);
  const Bounds bounds = {op.clamp.low, op.clamp.high};
  const auto loop = [=](const void* const* x, void* y, int64_t n) {
    constexpr int64_t kBlock = 512;  // Whole vectors, so that no loop reads past a block.
    float left[kBlock];
    float right[kBlock];
    for (int64_t i = 0; i < n; i += kBlock) {
      const int64_t count = std::min(kBlock, n - i);
      loops->dequantize(static_cast<const std::byte*>(x[0]) + i * SizeOf(a.type), left, count, a);
      loops->dequantize(static_cast<const std::byte*>(x[1]) + i * SizeOf(b.type), right, count, b);
      combine(left, right, left, count, bounds);
      loops->quantize(left, static_cast<std::byte*>(y) + i * SizeOf(result.type), count, result);
    }
  };
  return ElementwiseKernel(VectorKernelName("codes in float32"), inputs, 2, output, 1, loop);
}

}  // namespace tenon
