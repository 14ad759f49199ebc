#include "runtime/ops/expand.h"

#include "runtime/ops/lists.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/strided_read.h"

namespace tenon {
namespace {

absl::StatusOr<std::optional<Dims>> CountsOperand(const Fact& fact, absl::string_view what) {
  TENON_ASSIGN_OR_RETURN(auto counts, ListOperand(fact, what));
  for (const Dim& count : counts.value_or(Dims())) {
    if (count.is_number() && count.number() < 0) return Invalid(what, " has a negative entry");
  }
  return counts;
}

class ExpandOp : public StridedReadOp<Expand> {
 public:
  using StridedReadOp::StridedReadOp;

  OpTraits traits() const override {
    return {.name = "Expand", .required_inputs = 2, .shape_inputs = {1}, .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_ASSIGN_OR_RETURN(const auto shape, CountsOperand(inputs[1], "the shape"));
    outputs[0].has_rank = shape.has_value();
    if (!shape) return absl::OkStatus();
    TENON_ASSIGN_OR_RETURN(outputs[0].shape, Broadcast(inputs[0].shape, *shape));
    return absl::OkStatus();
  }

  bool KeepsRowsApart(Facts /*inputs*/, int input, int /*axis*/) const override {
    return input == 0;
  }

 private:
  StridedRead Describe(Facts inputs, const TensorShape& output) const override {
    return {output, BroadcastStrides(inputs[0].sizes(), static_cast<int>(output.size()))};
  }
};

class TileOp : public StridedReadOp<Tile> {
 public:
  using StridedReadOp::StridedReadOp;

  OpTraits traits() const override {
    return {.name = "Tile", .required_inputs = 2, .shape_inputs = {1}, .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    TENON_ASSIGN_OR_RETURN(const auto repeats, CountsOperand(inputs[1], "the list of repeats"));
    outputs[0].shape.resize(x.rank());
    if (!repeats) return absl::OkStatus();
    if (repeats->size() != x.rank()) {
      return Invalid("there are ", repeats->size(), " repeats for ", ToString(x.shape));
    }
    for (int i = 0; i < x.rank(); ++i) outputs[0].shape[i] = x.shape[i] * (*repeats)[i];
    return absl::OkStatus();
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    const std::optional<Dims> repeats = inputs[1].Elements();
    return input == 0 && repeats && (*repeats)[axis] == 1;
  }

 private:
  StridedRead Describe(Facts inputs, const TensorShape& /*output*/) const override {
    const TensorShape sizes = inputs[0].sizes();
    const TensorShape strides = StridesOf(sizes);
    const std::vector<int64_t> repeats = *inputs[1].Integers();
    StridedRead read;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      read.shape.insert(read.shape.end(), {repeats[axis], sizes[axis]});
      read.strides.insert(read.strides.end(), {0, strides[axis]});
    }
    return read;
  }
};

}  // namespace

OpPtr MakeOp(Expand attributes) { return std::make_shared<ExpandOp>(attributes); }
OpPtr MakeOp(Tile attributes) { return std::make_shared<TileOp>(attributes); }

}  // namespace tenon
