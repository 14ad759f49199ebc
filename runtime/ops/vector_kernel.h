// Turns the loops and plans of runtime/kernels/vector into an operator's Kernel.
#pragma once

#include <optional>
#include <utility>

#include "runtime/graph/op.h"
#include "runtime/kernels/vector/broadcast.h"
#include "runtime/kernels/vector/loops.h"
#include "runtime/ops/attributes.h"

namespace tenon {

// "softmax avx2"
std::string VectorKernelName(absl::string_view job);

// For a `run` that cannot fail.
template <typename Function>
Kernel SureKernel(std::string name, Function run, size_t scratch_bytes = 0) {
  return {std::move(name),
          [run = std::move(run)](const KernelArgs& args) {
            run(args);
            return absl::OkStatus();
          },
          scratch_bytes};
}

// For the first `count` inputs. `cycles` is a rough cost for each element.
BroadcastPlan PlanBroadcast(Facts inputs, int count, const Fact& output, double cycles);

// `loop(inputs, y, n)` gets contiguous runs of the first `count` inputs, broadcast to the output.
Kernel ElementwiseKernel(std::string name, Facts inputs, int count, const Fact& output,
                         double cycles,
                         std::function<void(const void* const*, void*, int64_t)> loop);

// These two read input 0 alone.
Kernel FloatMapKernel(absl::string_view job, Facts inputs, const Fact& output, double cycles,
                      UnaryLoop loop, float alpha, float beta);
Kernel TableKernel(Facts inputs, const Fact& output, OwnedTensor table);

inline CodeScale CodeScaleOf(const Affine& affine) {
  return {affine.type, affine.scale, affine.zero_point};
}

// Of the input and the output. Without quantisation, elements of `type` stand for themselves.
inline std::pair<CodeScale, CodeScale> CodeScalesOf(const std::optional<Requantization>& codes,
                                                    DataType type) {
  if (!codes) return {{type}, {type}};
  return {CodeScaleOf(codes->input), CodeScaleOf(codes->output)};
}

}  // namespace tenon
