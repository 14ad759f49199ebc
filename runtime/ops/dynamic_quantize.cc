#include <algorithm>
#include <array>

#include "runtime/base/arithmetic.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/dynamic_range.h"
#include "runtime/ops/codes.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// The range must include 0.
CodeScale UnsignedScaleFor(Bounds range) {
  if (range.low == range.high) return {DataType::kUint8};
  const DynamicScale chosen = ChooseDynamicScale(range.low, range.high, /*symmetric=*/false);
  return {DataType::kUint8, chosen.scale, chosen.zero_point + 128};
}

Bounds RangeWithZero(const VectorLoops& loops, const float* x, int64_t n, ThreadPool* pool) {
  constexpr int64_t kLeastPart = 4096;
  std::array<Bounds, 32> parts;
  parts.fill({0, 0});
  const int64_t part = std::max(kLeastPart, DivideRoundingUp(n, parts.size()));
  ParallelFor(pool, DivideRoundingUp(n, part), part / 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      loops.extend_range(x + i * part, std::min(part, n - i * part), parts[i]);
    }
  });
  return {std::ranges::min(parts, {}, &Bounds::low).low,
          std::ranges::max(parts, {}, &Bounds::high).high};
}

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
    const CodeScale to = UnsignedScaleFor({low, high});
    std::vector<double> codes;
    for (const float value : inputs[0].values<float>()) {
      codes.push_back(NearestCode(value / to.scale, to.zero_point));
    }
    StoreDoubles(codes, outputs[0]);
    if (outputs.size() > 1) outputs[1].mutable_values<float>()[0] = to.scale;
    if (outputs.size() > 2) outputs[2].mutable_values<uint8_t>()[0] = to.zero_point;
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    return SureKernel(
        VectorKernelName("dynamic quantize"), [loops = &ActiveLoops(), n = inputs[0].num_elements(),
                                               count = outputs.size()](const KernelArgs& args) {
          const float* x = args.in<float>(0);
          const CodeScale to = UnsignedScaleFor(RangeWithZero(*loops, x, n, args.pool));
          ParallelFor(args.pool, n, 1, [&](int64_t begin, int64_t end) {
            loops->quantize(x + begin, args.out<uint8_t>(0) + begin, end - begin, to);
          });
          if (count > 1) *args.out<float>(1) = to.scale;
          if (count > 2) *args.out<uint8_t>(2) = to.zero_point;
        });
  }
};

}  // namespace

OpPtr MakeOp(DynamicQuantize attributes) { return std::make_shared<DynamicQuantizeOp>(attributes); }

}  // namespace tenon
