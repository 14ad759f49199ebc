#include "runtime/ops/local_response_norm.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/parallel.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// For one pixel.
void NormalizeResponses(const LocalResponseNorm& op, const VectorLoops& loops, const float* x,
                        float* y, int64_t channels) {
  constexpr int64_t kBlock = 256;  // Whole vectors, so that no loop reads past a block.
  const BinaryLoop add = loops.find_binary(BinaryKind::kAdd);
  const BinaryLoop multiply = loops.find_binary(BinaryKind::kMul);
  const UnaryLoop power = loops.find_power(-op.beta);
  const int64_t before = std::min(op.channels_before, channels - 1);
  const int64_t after = std::min(op.channels_after, channels - 1);
  float sums[kBlock + kTailPadding / sizeof(float)];
  float squares[kBlock];
  for (int64_t first = 0; first < channels; first += kBlock) {
    const int64_t count = std::min(kBlock, channels - first);
    std::fill_n(sums, count, 0.0F);
    for (int64_t shift = -before; shift <= after; ++shift) {
      const int64_t begin = std::max(first, -shift);
      const int64_t n = std::min(first + count, channels - shift) - begin;
      if (n <= 0) continue;
      multiply(x + begin + shift, x + begin + shift, squares, n, {});
      add(sums + (begin - first), squares, sums + (begin - first), n, {});
    }
    for (int64_t i = 0; i < count; ++i) {
      sums[i] = op.bias + op.alpha * sums[i];
      if (power == nullptr) sums[i] = std::pow(sums[i], -op.beta);
    }
    if (power != nullptr) power(sums, sums, count, -op.beta, 0);
    multiply(x + first, sums, y + first, count, {});
  }
}

class LocalResponseNormOp final : public OpWith<LocalResponseNorm> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "LocalResponseNorm"}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectFloat(inputs[0], "the input"));
    if (attributes().channels_before < 0 || attributes().channels_after < 0) {
      return Invalid("the window's size cannot be negative");
    }
    outputs[0].shape = inputs[0].shape;
    return ResolveAxis(-1, inputs[0].rank()).status();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const LocalResponseNorm& op = attributes();
    const std::vector<double> x = ToDoubles(inputs[0]);
    const int64_t channels = inputs[0].shape().back();
    std::vector<double> results(x.size());
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t first = i - std::min(op.channels_before, i % channels);
      const int64_t last = i + std::min(op.channels_after, channels - 1 - i % channels);
      double squares = 0;
      for (int64_t near = first; near <= last; ++near) squares += x[near] * x[near];
      results[i] = x[i] * std::pow(op.bias + op.alpha * squares, -op.beta);
    }
    StoreDoubles(results, outputs[0]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    if (inputs[0].type != DataType::kFloat32) return Kernel{};
    const int64_t channels = inputs[0].shape.back().number();
    const int64_t pixels = inputs[0].num_elements() / channels;
    const VectorLoops* loops = &ActiveLoops();
    return SureKernel(VectorKernelName("local response"), [=, op = attributes()](
                                                              const KernelArgs& args) {
      ParallelFor(args.pool, pixels, 5 * channels, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin * channels; i < end * channels; i += channels) {
          NormalizeResponses(op, *loops, args.in<float>(0) + i, args.out<float>(0) + i, channels);
        }
      });
    });
  }

  bool KeepsRowsApart(Facts inputs, int /*input*/, int axis) const override {
    return axis != inputs[0].rank() - 1;
  }
};

}  // namespace

OpPtr MakeOp(LocalResponseNorm attributes) {
  return std::make_shared<LocalResponseNormOp>(attributes);
}

}  // namespace tenon
