#include "runtime/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/base/bytes.h"
#include "runtime/base/parallel.h"
#include "runtime/graph/infer.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/filter.h"
#include "runtime/ops/binary.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/vector_kernel.h"

namespace tenon {
namespace {

enum AttentionInput : uint8_t { kQueries, kKeys, kValues, kMask };

// An operand as matrices, one for each index of the output's batch axes.
struct HeadMatrices {
  HeadMatrices() = default;
  HeadMatrices(const Fact& fact, int rank) {
    TensorShape shape = fact.sizes();
    shape.insert(shape.begin(), rank - shape.size(), 1);
    rows = shape[rank - 2];
    columns = shape[rank - 1];
    shape.resize(rank - 2);
    count = NumElements(shape);
    strides = BroadcastStrides(shape, rank - 2);
  }

  int64_t rows = 0;
  int64_t columns = 0;
  int64_t count = 0;
  TensorShape strides;  // In matrices.
};

class AttentionRunner {
 public:
  AttentionRunner(const Attention& op, Facts inputs, const Fact& output)
      : op_(op), loops_(&ActiveLoops()), heads_(output.sizes()) {
    for (int i = 0; i < inputs.size(); ++i) {
      if (inputs.has(i)) operands_[i] = {inputs[i], output.rank()};
    }
    heads_.resize(output.rank() - 2);
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const FilterFormat format = {.low = -kInfinity, .high = kInfinity};
    filters_[kKeys] = MakeMatrixFilter({.inputs = depth(), .outputs = length()}, format, {});
    filters_[kValues] = MakeMatrixFilter({.inputs = length(), .outputs = width()}, format, {});
    for (const int input : {kKeys, kValues}) {
      packed_[input] = layout_.Add(operands_[input].count * filters_[input]->packed_bytes());
    }
  }

  // Not where the mask would broadcast the scores' own rows or columns, or itself along a row.
  bool suits() const {
    const HeadMatrices& mask = operands_[kMask];
    return mask.count == 0 || (mask.columns == length() && mask.rows <= rows());
  }
  int64_t scratch_bytes() const { return layout_.size(); }

  void operator()(const KernelArgs& args) const {
    constexpr int64_t kScoreBytes = 96 << 10;
    constexpr int64_t kTileRows = 24;  // A multiple of every tile's height.
    for (const int input : {kKeys, kValues}) {
      ParallelFor(args.pool, operands_[input].count, filters_[input]->packed_bytes() / 8,
                  [&](int64_t index, int64_t end) {
                    for (; index < end; ++index) Pack(args, input, index);
                  });
    }
    const int64_t fitting = std::max<int64_t>(kScoreBytes / 4 / length() / kTileRows, 1);
    const int64_t height = std::min(fitting * kTileRows, rows());
    const int64_t blocks = DivideRoundingUp(rows(), height);
    ParallelFor(args.pool, NumElements(heads_) * blocks,
                height * length() * (depth() + width() + 32) / 32, [&](int64_t item, int64_t end) {
                  std::byte* const scores = OuterThreadScratch(height * length() * sizeof(float));
                  for (; item < end; ++item) {
                    const int64_t first = item % blocks * height;
                    RunBlock(args, item / blocks, first, std::min(height, rows() - first), scores);
                  }
                });
  }

 private:
  int64_t rows() const { return operands_[kQueries].rows; }
  int64_t depth() const { return operands_[kQueries].columns; }
  int64_t length() const { return operands_[kValues].rows; }
  int64_t width() const { return operands_[kValues].columns; }

  int64_t MatrixOf(int input, int64_t head) const {
    int64_t matrix = 0;
    for (size_t axis = heads_.size(); axis-- > 0; head /= heads_[axis]) {
      matrix += head % heads_[axis] * operands_[input].strides[axis];
    }
    return matrix;
  }

  const float* RowOf(const KernelArgs& args, int input, int64_t matrix, int64_t row) const {
    const HeadMatrices& operand = operands_[input];
    return args.in<float>(input) + (matrix * operand.rows + row) * operand.columns;
  }

  std::byte* PackedOf(const KernelArgs& args, int input, int64_t matrix) const {
    return args.scratch + packed_[input] + matrix * filters_[input]->packed_bytes();
  }

  void Pack(const KernelArgs& args, int input, int64_t matrix) const {
    FilterWeights weights = {reinterpret_cast<const std::byte*>(RowOf(args, input, matrix, 0)), 1,
                             operands_[input].columns};
    if (input == kKeys && op_.transpose_keys) std::swap(weights.channel_step, weights.depth_step);
    filters_[input]->Pack(weights, PackedOf(args, input, matrix), nullptr);
  }

  void Multiply(const KernelArgs& args, int input, int64_t head, int64_t rows, const void* x,
                void* y) const {
    filters_[input]->Run({.input = {1, 1, rows}, .output = {1, 1, rows}},
                         {.packed = PackedOf(args, input, MatrixOf(input, head)),
                          .input = static_cast<const std::byte*>(x),
                          .output = static_cast<std::byte*>(y)});
  }

  void RunBlock(const KernelArgs& args, int64_t head, int64_t first, int64_t height,
                std::byte* scratch) const {
    auto* const scores = PartAt<float>(scratch, 0);
    const int64_t n = length();
    Multiply(args, kKeys, head, height, RowOf(args, kQueries, MatrixOf(kQueries, head), first),
             scores);
    if (const HeadMatrices& mask = operands_[kMask]; mask.count > 0) {
      const BinaryLoop add = loops_->find_binary(BinaryKind::kAdd);
      const int64_t matrix = MatrixOf(kMask, head);
      for (int64_t row = 0; row < height; ++row) {
        const float* const bias = RowOf(args, kMask, matrix, mask.rows == 1 ? 0 : first + row);
        add(scores + row * n, bias, scores + row * n, n, {});
      }
    }
    loops_->softmax(scores, scores, {height, n}, 1, /*logarithm=*/false);
    for (int64_t row = 0; row < height && op_.drops_nan_rows; ++row) {
      if (std::isnan(scores[row * n])) std::fill_n(scores + row * n, n, 0.0F);
    }
    Multiply(args, kValues, head, height, scores,
             args.out<float>(0) + (head * rows() + first) * width());
  }

  Attention op_;
  const VectorLoops* loops_;
  TensorShape heads_;
  std::array<HeadMatrices, 4> operands_;
  std::array<FilterPtr, 3> filters_;
  std::array<int64_t, 3> packed_ = {};  // Offsets in the scratch.
  ByteLayout layout_;
};

class AttentionOp final : public OpWith<Attention> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Attention", .required_inputs = 3, .max_inputs = 4};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectType(inputs[kQueries], DataType::kFloat32, "the queries"));
    for (const int input : {kQueries, kKeys, kValues}) {
      if (inputs[input].rank() < 2) return Invalid("an operand is not a matrix");
    }
    TENON_ASSIGN_OR_RETURN(const Fact result, Compose(inputs, /*evaluates=*/false));
    outputs[0].shape = result.shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    std::vector<Fact> copies(inputs.size());
    std::vector<const Fact*> facts(inputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      if (!inputs.has(i)) continue;
      TENON_ASSIGN_OR_RETURN(auto copy, OwnedTensor::CopyOf(inputs[i].info(), inputs[i].bytes()));
      facts[i] = &(copies[i] = Fact::OfConstant(std::move(copy)));
    }
    TENON_ASSIGN_OR_RETURN(const Fact result, Compose(facts, /*evaluates=*/true));
    CopyBytes(result.constant->bytes(), outputs[0].mutable_bytes().data());
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const Fact& keys = inputs[kKeys];
    const Dim& length = keys.shape[keys.rank() - (attributes().transpose_keys ? 2 : 1)];
    if (keys.num_elements() == 0 || length != inputs[kValues].shape.end()[-2]) return Kernel{};
    const AttentionRunner runner(attributes(), inputs, outputs[0]);
    if (!runner.suits()) return Kernel{};
    return SureKernel(VectorKernelName("attention"), runner, runner.scratch_bytes());
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    return axis < inputs[input].rank() - (input == kKeys || input == kValues ? 2 : 1);
  }

  int64_t MultiplyAdds(Facts inputs, std::span<const Fact> outputs) const override {
    const TensorShape values = inputs[kValues].sizes();
    const int64_t rows = outputs[0].num_elements() / std::max<int64_t>(values.back(), 1);
    return CountWork(CountWork(rows, values.end()[-2]),
                     inputs[kQueries].sizes().back() + values.back());
  }

 private:
  // The result of the operators that this one stands for.
  absl::StatusOr<Fact> Compose(Facts inputs, bool evaluates) const {
    const auto apply = [&](const auto& op,
                           const std::vector<const Fact*>& operands) -> absl::StatusOr<Fact> {
      TENON_ASSIGN_OR_RETURN(const auto facts, InferOutputs(*MakeOp(op), operands, 1));
      if (!evaluates) return facts[0];
      TENON_ASSIGN_OR_RETURN(const auto results,
                             EvaluateConstants(*MakeOp(op), operands, facts, Method::kReference));
      return Fact::OfConstant(results[0]);
    };
    TENON_ASSIGN_OR_RETURN(Fact scores, apply(MatMul{.transpose_b = attributes().transpose_keys},
                                              {&inputs[kQueries], &inputs[kKeys]}));
    if (inputs.has(kMask)) {
      TENON_ASSIGN_OR_RETURN(scores, apply(Binary{BinaryKind::kAdd}, {&scores, &inputs[kMask]}));
    }
    TENON_ASSIGN_OR_RETURN(scores, apply(Softmax{}, {&scores}));
    if (evaluates && attributes().drops_nan_rows) {
      for (float& share : scores.constant->mutable_values<float>()) {
        if (std::isnan(share)) share = 0;
      }
    }
    return apply(MatMul{}, {&scores, &inputs[kValues]});
  }
};

}  // namespace

OpPtr MakeOp(Attention attributes) { return std::make_shared<AttentionOp>(attributes); }

}  // namespace tenon
