#include "runtime/ops/strided_read.h"

#include <cstring>

#include "runtime/kernels/strided_copy.h"
#include "runtime/ops/rules.h"

namespace tenon {

void StridedRead::Evaluate(const ConstTensor& input, const Tensor& output) const {
  const size_t size = SizeOf(input.type());
  std::byte* next = output.mutable_bytes().data();
  ForEachIndex(shape, [&](std::span<const int64_t> index) {
    std::memcpy(next, input.bytes().data() + (offset + Dot(index, strides)) * size, size);
    next += size;
  });
}

Kernel StridedRead::Prepare(DataType type) const {
  const TensorShape dense = StridesOf(shape);
  const StridedCopy copy(SizeOf(type), shape, {strides, offset}, {dense});
  Kernel kernel = {"strided copy", [copy](const KernelArgs& args) {
                     copy(args.inputs[0], args.outputs[0], args.pool);
                     return absl::OkStatus();
                   }};
  if (copy.is_contiguous()) kernel.view_offsets = {copy.source_offset()};
  return kernel;
}

FactsOfInputs::FactsOfInputs(Inputs inputs) : facts_(inputs.size()), pointers_(inputs.size()) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs.has(i)) continue;
    facts_[i] = Fact::Of(inputs[i].info());
    if (i > 0)
      facts_[i].constant = OwnedTensor::CopyOf(inputs[i].info(), inputs[i].bytes()).value();
    pointers_[i] = &facts_[i];
  }
}

}  // namespace tenon
