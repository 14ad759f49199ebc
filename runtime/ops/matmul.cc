#include "runtime/ops/matmul.h"

#include "runtime/ops/product_kernel.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

// One operand, as a batch of matrices whose lines are rows of a or columns of b.
template <typename Shape>
struct MatrixBatch {
  MatrixBatch(const Shape& shape, bool depth_last)
      : is_vector(shape.size() == 1),
        depth_last(depth_last || is_vector),
        batch(shape.begin(), shape.end() - (is_vector ? 1 : 2)),
        lines(is_vector ? 1 : shape[shape.size() - (depth_last ? 2 : 1)]),
        depth(shape[shape.size() - (this->depth_last ? 1 : 2)]) {}

  int64_t line_step() const { return depth_last ? depth : 1; }
  int64_t depth_step() const { return depth_last ? 1 : lines; }

  bool is_vector;
  bool depth_last;
  Shape batch;
  typename Shape::value_type lines;
  typename Shape::value_type depth;
};

class MatMulOp : public ProductOp<MatMulOp, MatMul> {
 public:
  using ProductOp::ProductOp;

  OpTraits traits() const override {
    return {.name = "MatMul", .required_inputs = 2, .max_inputs = 7};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    if (inputs[0].rank() == 0 || inputs[1].rank() == 0) return Invalid("cannot multiply a scalar");
    const auto a = Left(inputs[0].shape);
    const auto b = Right(inputs[1].shape);
    if (!MayEqual(a.depth, b.depth)) {
      return Invalid("cannot multiply ", ToString(inputs[0].shape), " by ",
                     ToString(inputs[1].shape), ": the inner sizes are ", a.depth.ToString(),
                     " and ", b.depth.ToString());
    }
    TENON_RETURN_IF_ERROR(CheckProduct(attributes().arithmetic, attributes().clamp, inputs,
                                       {a.lines, Product(a.batch) * a.lines},
                                       {b.lines, Product(b.batch) * b.lines}));
    TENON_ASSIGN_OR_RETURN(outputs[0].shape, Broadcast(a.batch, b.batch));
    if (!a.is_vector) outputs[0].shape.push_back(a.lines);
    if (!b.is_vector) outputs[0].shape.push_back(b.lines);
    return CheckAddend(attributes().arithmetic, inputs, outputs[0].shape);
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const auto a = Left(inputs[0].shape());
    const auto b = Right(inputs[1].shape());
    const int rank = static_cast<int>(std::max(a.batch.size(), b.batch.size()));
    const TensorShape a_strides = BroadcastStrides(a.batch, rank);
    const TensorShape b_strides = BroadcastStrides(b.batch, rank);
    ReferenceProduct product(attributes().arithmetic, attributes().clamp, inputs, a.depth,
                             a.depth_step());
    ForEachIndex(std::span(outputs[0].shape()).first(rank), [&](std::span<const int64_t> index) {
      const int64_t first_row = Dot(index, a_strides) * a.lines;
      const int64_t first_column = Dot(index, b_strides) * b.lines;
      for (int64_t row = 0; row < a.lines; ++row) {
        for (int64_t column = 0; column < b.lines; ++column) {
          product.Begin(first_row + row, first_column + column);
          product.Add(first_row * a.depth + row * a.line_step(),
                      first_column * b.depth + column * b.line_step(), a.depth, a.depth_step(),
                      b.depth_step());
          product.End();
        }
      }
    });
    product.Store(outputs[0]);
    return absl::OkStatus();
  }

  ProductWeights DescribeWeights(Facts inputs) const {
    const auto b = Right(inputs[1].sizes());
    const Dim rows = inputs[0].has_rank ? Product(inputs[0].shape) / b.depth : Dim();
    return {.shape = {.inputs = b.depth, .outputs = b.lines},
            .hints = {.may_have_few_rows = !rows.is_number() || rows.number() <= 16},
            .depth_last = b.depth_last,
            .matrices = NumElements(b.batch)};
  }

  ProductCalls DescribeCalls(Facts inputs, const TensorShape& output) const {
    const auto a = Left(inputs[0].sizes());
    const auto b = Right(inputs[1].sizes());
    ProductCalls calls = {.is_matrix = true, .transposes_input = !a.depth_last};
    calls.placement.input[2] = calls.placement.output[2] = a.lines;
    if (NumElements(b.batch) == 1) {
      calls.placement.images = NumElements(a.batch);
      return calls;
    }
    const int rank = static_cast<int>(std::max(a.batch.size(), b.batch.size()));
    calls.batch.assign(output.begin(), output.begin() + rank);
    calls.input_strides = BroadcastStrides(a.batch, rank);
    calls.weight_strides = BroadcastStrides(b.batch, rank);
    return calls;
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    const int rank = inputs[input].rank();
    if (input == kProductAddend) return true;  // It has the shape that the others give.
    if (input > 1 || !TreatsRowsAlike(attributes().arithmetic, inputs)) return false;
    if (input == 1) return axis < rank - 2 && !inputs.has(kProductWeightZero);
    return rank > 1 && axis != rank - (attributes().transpose_a ? 2 : 1);
  }

  int64_t MultiplyAdds(Facts inputs, std::span<const Fact> outputs) const override {
    return CountWork(outputs[0].num_elements(), Left(inputs[0].sizes()).depth);
  }

 private:
  template <typename Shape>
  MatrixBatch<Shape> Left(const Shape& shape) const {
    return {shape, !attributes().transpose_a};
  }
  template <typename Shape>
  MatrixBatch<Shape> Right(const Shape& shape) const {
    return {shape, attributes().transpose_b};
  }
};

}  // namespace

OpPtr MakeOp(MatMul attributes) { return std::make_shared<MatMulOp>(std::move(attributes)); }

}  // namespace tenon
