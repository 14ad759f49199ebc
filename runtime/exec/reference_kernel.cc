#include "runtime/exec/reference_kernel.h"

namespace tenon {
namespace {

absl::StatusOr<Tensor> ViewAt(const TensorInfo& info, const void* data) {
  return Tensor::Create(info, {static_cast<std::byte*>(const_cast<void*>(data)),
                               NumElements(info.shape) * SizeOf(info.type)});
}

}  // namespace

Kernel ReferenceKernel(const Op& op, Facts inputs, std::span<const Fact> outputs) {
  std::vector<std::optional<TensorInfo>> input_infos(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    if (inputs.has(i)) input_infos[i] = inputs[i].info();
  }
  std::vector<TensorInfo> output_infos;
  for (const Fact& output : outputs) output_infos.push_back(output.info());
  return {kReferenceKernelName,
          [&op, input_infos, output_infos](const KernelArgs& args) -> absl::Status {
            std::vector<ConstTensor> sources(input_infos.size());
            std::vector<const ConstTensor*> operands(input_infos.size());
            for (size_t i = 0; i < sources.size(); ++i) {
              if (!input_infos[i]) continue;
              TENON_ASSIGN_OR_RETURN(sources[i], ViewAt(*input_infos[i], args.inputs[i]));
              operands[i] = &sources[i];
            }
            std::vector<Tensor> targets(output_infos.size());
            for (size_t i = 0; i < targets.size(); ++i) {
              TENON_ASSIGN_OR_RETURN(targets[i], ViewAt(output_infos[i], args.outputs[i]));
            }
            return op.Evaluate(operands, targets);
          }};
}

}  // namespace tenon
