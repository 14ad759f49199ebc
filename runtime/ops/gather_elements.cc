#include "runtime/ops/gather_elements.h"

#include <algorithm>
#include <cstring>

#include "runtime/ops/index_offsets.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class GatherElementsOp : public OpWith<GatherElements> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "GatherElements", .required_inputs = 2, .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_ASSIGN_OR_RETURN(outputs[0].shape,
                           IndexOffsets::Infer(inputs[0], inputs[1], attributes().axis));
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const ConstTensor& x = inputs[0];
    const int axis = PositiveAxis(attributes().axis, x.rank());
    std::vector<int64_t> indices = ToIntegers(inputs[1]);
    for (int64_t& index : indices) {
      TENON_ASSIGN_OR_RETURN(index, ResolveIndex(index, x.shape()[axis]));
    }
    const TensorShape strides = StridesOf(x.shape());
    const size_t width = SizeOf(x.type());
    size_t next = 0;
    ForEachIndex(inputs[1].shape(), [&](std::span<const int64_t> position) {
      const int64_t from =
          Dot(position, strides) + (indices[next] - position[axis]) * strides[axis];
      std::memcpy(&outputs[0].mutable_bytes()[next++ * width], &x.bytes()[from * width], width);
    });
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const IndexOffsets walk(inputs[0].sizes(), inputs[1].info(), attributes().axis);
    const auto run = [walk, type = inputs[0].type](const KernelArgs& args) {
      auto* const offsets = reinterpret_cast<int64_t*>(args.scratch);
      TENON_RETURN_IF_ERROR(walk.Compute(args.inputs[1], offsets));
      VisitType(type, [&]<typename T>(T) {
        const T* const x = args.in<T>(0);
        std::transform(offsets, offsets + walk.count(), args.out<T>(0),
                       [x](int64_t offset) { return x[offset]; });
      });
      return absl::OkStatus();
    };
    return Kernel{"gather_elements", run, walk.count() * sizeof(int64_t)};
  }
};

}  // namespace

OpPtr MakeOp(GatherElements attributes) { return std::make_shared<GatherElementsOp>(attributes); }

}  // namespace tenon
