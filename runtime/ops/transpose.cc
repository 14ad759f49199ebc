#include "runtime/ops/transpose.h"

#include <algorithm>
#include <numeric>

#include "runtime/ops/lists.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/strided_read.h"

namespace tenon {
namespace {

class TransposeOp : public StridedReadOp<Transpose> {
 public:
  using StridedReadOp::StridedReadOp;

  OpTraits traits() const override {
    return {.name = "Transpose",
            .max_inputs = 2,
            .shape_inputs = {1},
            .copied_inputs = {0},
            .accepts_unknown_rank = true};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    if (!x.has_rank) {
      outputs[0].has_rank = inputs.has(1) && inputs[1].constant;
      if (outputs[0].has_rank) outputs[0].shape.resize(inputs[1].num_elements());
      return absl::OkStatus();
    }
    TENON_ASSIGN_OR_RETURN(const auto order, Order(inputs));
    outputs[0].shape.resize(x.rank());
    if (!order) return absl::OkStatus();
    if (order->size() != x.rank()) {
      return Invalid("a permutation of ", order->size(), " axes does not fit ", ToString(x.shape));
    }
    for (int i = 0; i < x.rank(); ++i) outputs[0].shape[i] = x.shape[(*order)[i]];
    return absl::OkStatus();
  }

  bool KeepsRowsApart(Facts /*inputs*/, int input, int /*axis*/) const override {
    return input == 0;
  }

 private:
  static absl::StatusOr<std::optional<std::vector<int>>> Order(Facts inputs) {
    auto order = AxesOperand(inputs, 1, inputs[0].rank(), inputs[0].rank());
    if (order.ok() && !inputs.has(1)) std::ranges::reverse(**order);
    return order;
  }

  StridedRead Describe(Facts inputs, const TensorShape& output) const override {
    const TensorShape strides = StridesOf(inputs[0].sizes());
    const std::vector<int> order = **Order(inputs);
    StridedRead read = {output};
    for (const int axis : order) read.strides.push_back(strides[axis]);
    return read;
  }
};

Permutation RotateAfterBatch(int rank, int new_second) {
  Permutation order(std::max(rank, 0));
  std::iota(order.begin(), order.end(), 0);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + new_second, order.end());
  return order;
}

}  // namespace

OpPtr MakeOp(Transpose attributes) { return std::make_shared<TransposeOp>(attributes); }

Permutation ToChannelsLast(int rank) { return RotateAfterBatch(rank, 2); }
Permutation ToChannelsFirst(int rank) { return RotateAfterBatch(rank, rank - 1); }

}  // namespace tenon
