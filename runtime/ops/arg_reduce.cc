#include "runtime/ops/arg_reduce.h"

#include <cmath>
#include <limits>

#include "runtime/kernels/vector/lines.h"
#include "runtime/kernels/vector/plain_loops.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class ArgReduceOp final : public OpWith<ArgReduce> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = attributes().largest ? "ArgMax" : "ArgMin"}; }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override {
    return attributes().index_type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    if (attributes().index_type != DataType::kInt32) {
      TENON_RETURN_IF_ERROR(ExpectType(outputs[0], DataType::kInt64, "an index that is not int32"));
    }
    TENON_ASSIGN_OR_RETURN(const int axis, ResolveAxis(attributes().axis, inputs[0].rank()));
    Dims& shape = outputs[0].shape = inputs[0].shape;
    if (shape[axis] == 0) return Invalid("axis ", axis, " is empty, so it has no index to give");
    shape[axis] = 1;
    if (!attributes().keep_dims) shape.erase(shape.begin() + axis);
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const ConstTensor& x = inputs[0];
    const bool is_float = IsFloat(x.type());
    const std::vector<double> reals = ToDoubles(x);
    const std::vector<int64_t> integers = ToIntegers(x);
    // As in NumPy, NaN beats every number.
    const auto beats = [&](int64_t a, int64_t b) {
      if (std::isnan(reals[a])) return !std::isnan(reals[b]);
      if (attributes().largest) std::swap(a, b);
      return is_float ? reals[a] < reals[b] : IntegerLess(x.type(), integers[a], integers[b]);
    };
    const AroundAxis view(x.shape(), PositiveAxis(attributes().axis, x.rank()));
    std::vector<int64_t> best(outputs[0].num_elements());
    for (int64_t line = 0; line < std::ssize(best); ++line) {
      const int64_t first = line / view.inner * view.size * view.inner + line % view.inner;
      for (int64_t i = 1; i < view.size; ++i) {
        const int64_t held = first + best[line] * view.inner;
        const int64_t next = first + i * view.inner;
        if (attributes().last_of_ties ? !beats(held, next) : beats(next, held)) best[line] = i;
      }
    }
    StoreIntegers(best, outputs[0]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const ArgReduce& op = attributes();
    const DataType type = inputs[0].type;
    const AroundAxis view(inputs[0].sizes(), PositiveAxis(op.axis, inputs[0].rank()));
    const bool has_loop =
        type <= DataType::kInt16 || type == DataType::kInt32 || type == DataType::kFloat32;
    if (!has_loop || view.size > std::numeric_limits<int32_t>::max() / 2) return Kernel{};
    const Extreme extreme = {type, op.largest, op.last_of_ties};
    const auto find = ActiveLoops().find_extremes;
    return SureKernel(VectorKernelName("find extreme"), [=](const KernelArgs& args) {
      ForEachLineGroup(
          args.pool, view.outer, view.size, view.inner, 0.3,
          [&](int64_t element, int64_t line, const Lines& lines) {
            int32_t indices[kMaxLinesAtOnce];
            find(args.in<std::byte>(0) + element * SizeOf(type), indices, lines, extreme);
            ConvertElements(DataType::kInt32, indices, op.index_type,
                            args.out<std::byte>(0) + line * SizeOf(op.index_type), lines.count);
          });
    });
  }

  bool KeepsRowsApart(Facts inputs, int /*input*/, int axis) const override {
    return axis != PositiveAxis(attributes().axis, inputs[0].rank());
  }
};

}  // namespace

OpPtr MakeOp(ArgReduce attributes) { return std::make_shared<ArgReduceOp>(attributes); }

}  // namespace tenon
