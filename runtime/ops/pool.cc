#include "runtime/ops/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/base/arithmetic.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/vector/pooling.h"
#include "runtime/ops/codes.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// A plan holds an entry for each output along an axis, and padding alone can make many of those.
constexpr int64_t kMaxPoolGrowth = int64_t{1} << 20;

PoolSpan SpanOfWindow(const WindowAxis& axis, int64_t output, bool count_padding) {
  const int64_t start = output * axis.stride - axis.pad_before;
  const auto cells_before = [&](int64_t end) {
    const int64_t room = std::max<int64_t>(end - start, 0);
    return std::min(axis.kernel, DivideRoundingUp(room, axis.dilation));
  };
  const int64_t skipped = cells_before(0);
  const int64_t count = cells_before(axis.input) - skipped;
  return {count > 0 ? start + skipped * axis.dilation : 0, count,
          count_padding ? cells_before(axis.input + axis.pad_after) : count};
}

class PoolOp final : public OpWith<Pool> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    if (!is_max()) return {.name = "AveragePool"};
    return {.name = "MaxPool", .max_outputs = 2, .copied_inputs = {0}};
  }

  DataType OutputType(int output, Facts inputs) const override {
    if (output == 1) return DataType::kInt64;
    return attributes().quantization ? attributes().quantization->output.type : inputs[0].type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Pool& op = attributes();
    const Fact& x = inputs[0];
    const int spatial_rank = static_cast<int>(op.kernel.size());
    if (spatial_rank < 1 || spatial_rank > 3) {
      return Unsupported("pooling takes 1 to 3 spatial axes, not ", spatial_rank);
    }
    TENON_RETURN_IF_ERROR(ExpectRank(x, spatial_rank + 2, "the input"));
    if (x.type == DataType::kBool) return Invalid("the input cannot be bool");
    if (is_max() && op.quantization) return Unsupported("there is no quantised form");
    if (!is_max() && !op.quantization) TENON_RETURN_IF_ERROR(ExpectFloat(x, "the input"));
    TENON_RETURN_IF_ERROR(CheckCodes(op.quantization, x));
    TENON_ASSIGN_OR_RETURN(Dims shape,
                           InferWindow(op.window, Dims(x.shape.begin() + 1, x.shape.end() - 1),
                                       Dims(op.kernel.begin(), op.kernel.end())));
    for (int i = 0; i < spatial_rank; ++i) {
      const Dim growth = shape[i] - x.shape[i + 1];
      if (growth.is_number() && growth.number() > kMaxPoolGrowth) {
        return Exhausted("padding can lengthen an axis by at most ", kMaxPoolGrowth);
      }
    }
    shape.insert(shape.begin(), x.shape.front());
    shape.push_back(x.shape.back());
    for (Fact& output : outputs) output.shape = shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    if (is_max()) {
      EvaluateMax(inputs[0], outputs);
      return absl::OkStatus();
    }
    const std::vector<double> values = ReadReals(inputs[0], attributes().quantization);
    std::vector<double> means;
    ForEachWindow(inputs[0].shape(), outputs[0].shape(), [&](auto cells, double divisor) {
      double sum = 0;
      for (const int64_t cell : cells) sum += values[cell];
      means.push_back(cells.empty() ? 0 : sum / divisor);
    });
    WriteReals(std::move(means), attributes().quantization, outputs[0]);
    return absl::OkStatus();
  }

  double TableBytes(Facts /*inputs*/, std::span<const Fact> outputs) const override {
    return Pooling::TableBytes(outputs[0].sizes());
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const DataType type = inputs[0].type;
    if (type != DataType::kFloat32 && type > DataType::kInt16) return Kernel{};
    const TensorShape shape = inputs[0].sizes();
    std::vector<PoolAxis> axes;
    for (const WindowAxis& axis : Axes(shape)) {
      axes.push_back({axis.input, axis.stride, axis.dilation, std::vector<PoolSpan>(axis.output)});
      for (int64_t i = 0; i < axis.output; ++i) {
        axes.back().spans[i] = SpanOfWindow(axis, i, attributes().count_padding);
      }
    }
    const Pooling plan(shape.front(), std::move(axes), shape.back());
    if (!is_max()) {
      return SureKernel(
          VectorKernelName("average pool"),
          [plan, scales = CodeScalesOf(attributes().quantization, type)](const KernelArgs& args) {
            plan.Average(scales.first, args.inputs[0], scales.second, args.outputs[0], args.pool);
          });
    }
    if (outputs.size() == 1) {
      return SureKernel(VectorKernelName("max pool"), [=](const KernelArgs& args) {
        plan.Max(type, args.inputs[0], args.outputs[0], args.pool);
      });
    }
    return SureKernel("plain max pool",
                      [=, this, count = outputs[1].num_elements()](const KernelArgs& args) {
                        auto* positions = args.out<int64_t>(1);
                        plan.Max(type, args.inputs[0], args.outputs[0], positions, args.pool);
                        ParallelFor(args.pool, count, 100, [&](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i)
                            positions[i] = ChannelsFirst(shape, positions[i]);
                        });
                      });
  }

  bool KeepsRowsApart(Facts inputs, int /*input*/, int axis) const override {
    return axis == 0 || axis == inputs[0].rank() - 1;
  }

 private:
  bool is_max() const { return attributes().kind == PoolKind::kMax; }

  std::vector<WindowAxis> Axes(std::span<const int64_t> shape) const {
    return ResolveWindow(attributes().window, shape.subspan(1, shape.size() - 2),
                         attributes().kernel);
  }

  // Visits the output's elements in order, each with the positions of its cells in the input.
  void ForEachWindow(const TensorShape& input, const TensorShape& output,
                     absl::FunctionRef<void(std::span<const int64_t>, double)> visit) const {
    const std::vector<WindowAxis> axes = Axes(input);
    const TensorShape strides = StridesOf(input);
    std::vector<int64_t> cells;
    ForEachIndex(output, [&](std::span<const int64_t> index) {
      int64_t first = index.front() * strides.front() + index.back();
      TensorShape counts;
      TensorShape steps;
      double divisor = 1;
      for (size_t i = 0; i < axes.size(); ++i) {
        const PoolSpan span = SpanOfWindow(axes[i], index[i + 1], attributes().count_padding);
        first += span.first * strides[i + 1];
        counts.push_back(span.count);
        steps.push_back(span.count > 1 ? axes[i].dilation * strides[i + 1] : 0);
        divisor *= static_cast<double>(span.divisor);
      }
      cells.clear();
      ForEachIndex(counts, [&](auto cell) { cells.push_back(first + Dot(cell, steps)); });
      visit(cells, divisor);
    });
  }

  void EvaluateMax(const ConstTensor& x, Outputs outputs) const {
    const bool is_float = IsFloat(x.type());
    const std::vector<double> reals = ToDoubles(x);
    const std::vector<int64_t> integers = ToIntegers(x);
    const auto less = [&](int64_t a, int64_t b) {
      if (!is_float) return IntegerLess(x.type(), integers[a], integers[b]);
      return std::isnan(reals[b]) ? !std::isnan(reals[a]) : reals[a] < reals[b];
    };
    const OwnedTensor lowest =
        TensorOfDoubles(x.type(), {}, {-std::numeric_limits<double>::infinity()});
    const size_t size = SizeOf(x.type());
    std::byte* result = outputs[0].mutable_bytes().data();
    std::vector<int64_t> positions;
    ForEachWindow(x.shape(), outputs[0].shape(), [&](auto cells, double /*divisor*/) {
      const int64_t best = cells.empty() ? -1 : *std::ranges::max_element(cells, less);
      result =
          std::copy_n(best < 0 ? lowest.bytes().data() : &x.bytes()[best * size], size, result);
      if (outputs.size() > 1) positions.push_back(ChannelsFirst(x.shape(), best));
    });
    if (outputs.size() > 1) StoreIntegers(positions, outputs[1]);
  }

  int64_t ChannelsFirst(const TensorShape& shape, int64_t position) const {
    if (position < 0) return position;  // The window has no cell.
    const TensorShape strides = StridesOf(shape);
    const auto index = [&](size_t axis) { return position / strides[axis] % shape[axis]; };
    const size_t last = shape.size() - 1;
    int64_t result = index(0) * shape[last] + index(last);
    for (size_t i = 1; i < last; ++i) {
      const size_t axis = attributes().column_major_positions ? last - i : i;
      result = result * shape[axis] + index(axis);
    }
    return result;
  }
};

}  // namespace

OpPtr MakeOp(Pool attributes) { return std::make_shared<PoolOp>(std::move(attributes)); }

}  // namespace tenon
