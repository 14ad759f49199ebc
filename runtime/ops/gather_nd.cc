#include "runtime/ops/gather_nd.h"

#include <cstring>

#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// Copies the slices that tuples of indices pick, for fixed shapes.
class SlicePicker {
 public:
  SlicePicker(const GatherNd& form, const TensorInfo& x, std::span<const int64_t> indices)
      : negative_from_end_(form.negative_from_end) {
    const std::span<const int64_t> paired = std::span(x.shape).first(form.batch_dims);
    const std::span<const int64_t> rest = std::span(x.shape).subspan(form.batch_dims);
    batches_ = NumElements(paired);
    tuples_ = NumElements(indices.first(indices.size() - 1).subspan(form.batch_dims));
    indexed_.assign(rest.begin(), rest.begin() + indices.back());
    slice_bytes_ = NumElements(rest.subspan(indices.back())) * SizeOf(x.type);
  }

  template <typename Index>
  absl::Status Pick(const std::byte* x, const Index* indices, std::byte* output) const {
    for (int64_t batch = 0; batch < batches_; ++batch) {
      for (int64_t tuple = 0; tuple < tuples_; ++tuple, output += slice_bytes_) {
        int64_t slice = batch;
        for (const int64_t size : indexed_) {
          int64_t index = *indices++;
          if (index < 0 && negative_from_end_) index += size;
          if (index < 0 || index >= size) return ResolveIndex(size, size).status();
          slice = slice * size + index;
        }
        std::memcpy(output, x + slice * slice_bytes_, slice_bytes_);
      }
    }
    return absl::OkStatus();
  }

 private:
  bool negative_from_end_;
  int64_t batches_;
  int64_t tuples_;       // In each batch.
  TensorShape indexed_;  // The sizes of the axes that a tuple goes along.
  size_t slice_bytes_;
};

template <typename Index>
Kernel GatherNdKernel(const SlicePicker& picker) {
  return {.name = "gather_nd", .run = [picker](const KernelArgs& args) {
            return picker.Pick(args.in<std::byte>(0), args.in<Index>(1), args.out<std::byte>(0));
          }};
}

class GatherNdOp final : public OpWith<GatherNd> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "GatherNd", .required_inputs = 2, .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Dims& x = inputs[0].shape;
    const Dims& indices = inputs[1].shape;
    const int64_t paired = attributes().batch_dims;
    TENON_RETURN_IF_ERROR(ExpectInteger(inputs[1], "the indices"));
    const auto misfit = [&] {
      return Invalid("indices of ", ToString(indices), " with ", paired, " batch axes do not fit ",
                     ToString(x));
    };
    if (paired < 0 || paired >= std::ssize(indices) || paired > std::ssize(x)) return misfit();
    Dims& shape = outputs[0].shape;
    if (!indices.back().is_number()) {
      outputs[0].has_rank = false;
      return absl::OkStatus();
    }
    if (indices.back().number() > std::ssize(x) - paired) return misfit();
    shape.assign(indices.begin(), indices.end() - 1);
    for (int64_t axis = 0; axis < paired; ++axis) {
      if (!MayEqual(x[axis], indices[axis])) return misfit();
      shape[axis] = Unify(x[axis], indices[axis]);
    }
    shape.insert(shape.end(), x.begin() + paired + indices.back().number(), x.end());
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    return SlicePicker(attributes(), inputs[0].info(), inputs[1].shape())
        .Pick(inputs[0].bytes().data(), ToIntegers(inputs[1]).data(),
              outputs[0].mutable_bytes().data());
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const SlicePicker picker(attributes(), inputs[0].info(), inputs[1].sizes());
    if (inputs[1].type == DataType::kInt32) return GatherNdKernel<int32_t>(picker);
    if (inputs[1].type == DataType::kInt64) return GatherNdKernel<int64_t>(picker);
    return Kernel{};
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    if (input == 1) return axis < inputs[1].rank() - 1;
    const Dim& tuple = inputs[1].shape.back();
    return axis < attributes().batch_dims ||
           (tuple.is_number() && axis >= attributes().batch_dims + tuple.number());
  }
};

}  // namespace

OpPtr MakeOp(GatherNd attributes) { return std::make_shared<GatherNdOp>(attributes); }

}  // namespace tenon
