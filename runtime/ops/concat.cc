#include "runtime/ops/concat.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/base/arithmetic.h"
#include "runtime/base/bytes.h"
#include "runtime/kernels/strided_copy.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

// The copies between a whole tensor and its parts along an axis, in one direction.
std::vector<StridedCopy> PartCopies(const Fact& whole, int axis,
                                    const std::vector<int64_t>& part_sizes, bool into_whole) {
  const AroundAxis around(whole.sizes(), axis);
  const std::array<int64_t, 2> whole_strides = {around.size * around.inner, 1};
  std::vector<StridedCopy> copies;
  int64_t offset = 0;
  for (const int64_t size : part_sizes) {
    const std::array<int64_t, 2> shape = {around.outer, size * around.inner};
    const std::array<int64_t, 2> part_strides = {shape[1], 1};
    const StridedCopy::Layout in_whole = {whole_strides, offset};
    const StridedCopy::Layout in_part = {part_strides};
    copies.emplace_back(SizeOf(whole.type), shape, into_whole ? in_part : in_whole,
                        into_whole ? in_whole : in_part);
    offset += shape[1];
  }
  return copies;
}

class ConcatOp : public OpWith<Concat> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Concat", .max_inputs = kAnyCount, .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& first = inputs[0];
    TENON_ASSIGN_OR_RETURN(const int axis, ResolveAxis(attributes().axis, first.rank()));
    Dims& shape = outputs[0].shape = first.shape;
    for (int i = 1; i < inputs.size(); ++i) {
      const Fact& part = inputs[i];
      bool fits = part.type == first.type && part.rank() == first.rank();
      for (int d = 0; d < first.rank() && fits; ++d) {
        fits = d == axis || MayEqual(shape[d], part.shape[d]);
        shape[d] = d == axis ? shape[d] + part.shape[d] : Unify(shape[d], part.shape[d]);
      }
      if (!fits) {
        return Invalid("cannot join ", first.ToString(), " and ", part.ToString(), " along axis ",
                       axis);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const int64_t rows = AroundAxis(outputs[0].shape(), Axis(outputs[0].rank())).outer;
    std::byte* next = outputs[0].mutable_bytes().data();
    for (int64_t row = 0; row < rows; ++row) {
      for (int i = 0; i < inputs.size(); ++i) {
        const size_t size = inputs[i].bytes().size() / rows;
        next = CopyBytes(inputs[i].bytes().subspan(row * size, size), next);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const int axis = Axis(outputs[0].rank());
    std::vector<int64_t> sizes;
    for (int i = 0; i < inputs.size(); ++i) sizes.push_back(inputs[i].shape[axis].number());
    Kernel kernel = {"strided copy",
                     [copies = PartCopies(outputs[0], axis, sizes, true)](const KernelArgs& args) {
                       for (size_t i = 0; i < copies.size(); ++i) {
                         copies[i](args.inputs[i], args.outputs[0], args.pool);
                       }
                       return absl::OkStatus();
                     }};
    if (inputs[0].shape == outputs[0].shape) kernel.view_offsets = {0};
    return kernel;
  }

  bool KeepsRowsApart(Facts inputs, int /*input*/, int axis) const override {
    return axis != Axis(inputs[0].rank());
  }

 private:
  int Axis(int rank) const { return PositiveAxis(attributes().axis, rank); }
};

class SplitOp : public OpWith<Split> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Split",
            .max_inputs = 2,
            .max_outputs = kAnyCount,
            .shape_inputs = {1},
            .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    TENON_ASSIGN_OR_RETURN(const int axis, ResolveAxis(attributes().axis, x.rank()));
    const int64_t count = std::ssize(outputs);
    const Dim& total = x.shape[axis];
    Dims sizes(count, total.is_number() ? DivideRoundingUp(total.number(), count) : total / count);
    sizes.back() = -1;
    if (inputs.has(1)) {
      TENON_RETURN_IF_ERROR(ExpectInteger(inputs[1], "the list of sizes"));
      if (!MayEqual(Product(inputs[1].shape), count)) {
        return Invalid("sizes of ", inputs[1].ToString(), " do not fit ", count, " outputs");
      }
      const auto given = inputs[1].Integers();
      sizes =
          given ? Dims(given->begin(), given->end()) : inputs[1].Elements().value_or(Dims(count));
    }
    const auto sum = [&] { return std::accumulate(sizes.begin(), sizes.end(), Dim(0)); };
    if (const auto rest = std::ranges::find(sizes, Dim(-1)); rest != sizes.end()) {
      *rest = 0;
      *rest = total - sum();
    }
    const bool negative =
        std::ranges::any_of(sizes, [](const Dim& s) { return s.is_number() && s.number() < 0; });
    if (negative || (total.is_number() && AsNumbers(sizes) && sum() != total)) {
      return Invalid("cannot split axis ", axis, " of ", ToString(x.shape), " into ",
                     ToString(sizes));
    }
    for (int64_t i = 0; i < count; ++i) {
      outputs[i].shape = x.shape;
      outputs[i].shape[axis] = sizes[i];
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const int64_t rows = AroundAxis(inputs[0].shape(), Axis(inputs[0].rank())).outer;
    const std::byte* next = inputs[0].bytes().data();
    for (int64_t row = 0; row < rows; ++row) {
      for (const Tensor& part : outputs) {
        const size_t size = part.bytes().size() / rows;
        std::copy_n(next, size, part.mutable_bytes().data() + row * size);
        next += size;
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const int axis = Axis(inputs[0].rank());
    std::vector<int64_t> sizes;
    for (const Fact& part : outputs) sizes.push_back(part.shape[axis].number());
    const std::vector<StridedCopy> copies = PartCopies(inputs[0], axis, sizes, false);
    Kernel kernel = {"strided copy", [copies](const KernelArgs& args) {
                       for (size_t i = 0; i < copies.size(); ++i) {
                         copies[i](args.inputs[0], args.outputs[i], args.pool);
                       }
                       return absl::OkStatus();
                     }};
    if (std::ranges::all_of(copies, &StridedCopy::is_contiguous)) {
      for (const StridedCopy& copy : copies) kernel.view_offsets.push_back(copy.source_offset());
    }
    return kernel;
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    return input == 0 && axis != Axis(inputs[0].rank());
  }

 private:
  int Axis(int rank) const { return PositiveAxis(attributes().axis, rank); }
};

}  // namespace

OpPtr MakeOp(Concat attributes) { return std::make_shared<ConcatOp>(attributes); }
OpPtr MakeOp(Split attributes) { return std::make_shared<SplitOp>(attributes); }

}  // namespace tenon
