#include "runtime/ops/vector_kernel.h"

#include "runtime/kernels/vector/plain_loops.h"

namespace tenon {

std::string VectorKernelName(absl::string_view job) {
  return absl::StrCat(job, " ", ActiveLoops().name);
}

BroadcastPlan PlanBroadcast(Facts inputs, int count, const Fact& output, double cycles) {
  std::vector<TensorInfo> infos;
  for (int i = 0; i < count; ++i) infos.push_back(inputs[i].info());
  return {infos, output.info(), cycles};
}

Kernel ElementwiseKernel(std::string name, Facts inputs, int count, const Fact& output,
                         double cycles,
                         std::function<void(const void* const*, void*, int64_t)> loop) {
  return SureKernel(std::move(name), [plan = PlanBroadcast(inputs, count, output, cycles),
                                      loop = std::move(loop)](const KernelArgs& args) {
    plan.Run(args.inputs, args.outputs[0], args.pool, loop);
  });
}

Kernel FloatMapKernel(absl::string_view job, Facts inputs, const Fact& output, double cycles,
                      UnaryLoop loop, float alpha, float beta) {
  return ElementwiseKernel(VectorKernelName(job), inputs, 1, output, cycles,
                           [=](const void* const* x, void* y, int64_t n) {
                             loop(static_cast<const float*>(x[0]), static_cast<float*>(y), n, alpha,
                                  beta);
                           });
}

Kernel TableKernel(Facts inputs, const Fact& output, OwnedTensor table) {
  const size_t index_size = SizeOf(inputs[0].type);
  const size_t size = SizeOf(output.type);
  const bool bytes = index_size == 1 && size == 1;
  const auto look_up = ActiveLoops().look_up;
  return ElementwiseKernel(
      bytes ? VectorKernelName("table") : "plain table", inputs, 1, output, bytes ? 0.5 : 1,
      [=, table = std::move(table)](const void* const* x, void* y, int64_t n) {
        const auto* results = table.buffer().as<const uint8_t>();
        if (!bytes) return LookUpElements(x[0], index_size, results, size, y, n);
        look_up(static_cast<const uint8_t*>(x[0]), static_cast<uint8_t*>(y), n, results);
      });
}

}  // namespace tenon
