#include "runtime/ops/scatter.h"

#include <algorithm>
#include <cmath>

#include "runtime/graph/infer.h"
#include "runtime/ops/index_offsets.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

template <typename T>
T CombineUpdate(ScatterCombine combine, T old, T update) {
  if constexpr (std::is_same_v<T, Bool>) {
    return Bool(CombineUpdate<int>(combine, old.byte, update.byte) != 0);
  } else if constexpr (std::is_class_v<T>) {
    return T(CombineUpdate(combine, static_cast<double>(old), static_cast<double>(update)));
  } else {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    if (combine == ScatterCombine::kAdd) return static_cast<T>(Wide(old) + Wide(update));
    if (combine == ScatterCombine::kMul) return static_cast<T>(Wide(old) * Wide(update));
    if (std::isnan(update)) return update;
    return combine == ScatterCombine::kMin ? std::min(old, update) : std::max(old, update);
  }
}

// A scatter for fixed shapes. There is nothing in it to speed up, so it is the reference too.
struct ScatterCall {
  IndexOffsets walk;
  TensorInfo x;
  ScatterCombine combine;

  absl::Status operator()(const KernelArgs& args) const {
    auto* const offsets = reinterpret_cast<int64_t*>(args.scratch);
    TENON_RETURN_IF_ERROR(walk.Compute(args.inputs[1], offsets));
    VisitType(x.type, [&]<typename T>(T) {
      std::copy_n(args.in<T>(0), NumElements(x.shape), args.out<T>(0));
      const int64_t size = walk.slice_size();
      for (int64_t slice = 0; slice < walk.count(); ++slice) {
        const T* const updates = args.in<T>(2) + slice * size;
        T* const target = args.out<T>(0) + offsets[slice];
        if (combine == ScatterCombine::kReplace) {
          std::copy_n(updates, size, target);
          continue;
        }
        for (int64_t i = 0; i < size; ++i)
          target[i] = CombineUpdate(combine, target[i], updates[i]);
      }
    });
    return absl::OkStatus();
  }
};

class ScatterOp : public OpWith<Scatter> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "Scatter", .required_inputs = 3}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& updates = inputs[2];
    TENON_RETURN_IF_ERROR(ExpectType(updates, inputs[0].type, "the updates"));
    TENON_ASSIGN_OR_RETURN(const Dims wanted,
                           IndexOffsets::Infer(inputs[0], inputs[1], attributes().axis));
    const bool has_rank = attributes().axis || inputs[1].shape.back().is_number();
    if (has_rank && !std::ranges::equal(updates.shape, wanted, MayEqual)) {
      return Invalid("the updates must be ", ToString(wanted), ", but are ", updates.ToString());
    }
    outputs[0].shape = inputs[0].shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    return RunKernelOnce(KernelFor(inputs[0].info(), inputs[1].info()), inputs, outputs);
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    return KernelFor(inputs[0].info(), inputs[1].info());
  }

 private:
  Kernel KernelFor(const TensorInfo& x, const TensorInfo& indices) const {
    const IndexOffsets walk(x.shape, indices, attributes().axis);
    return {"scatter", ScatterCall{walk, x, attributes().combine}, walk.count() * sizeof(int64_t)};
  }
};

}  // namespace

OpPtr MakeOp(Scatter attributes) { return std::make_shared<ScatterOp>(attributes); }

}  // namespace tenon
