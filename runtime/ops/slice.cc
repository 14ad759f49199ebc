#include "runtime/ops/slice.h"

#include <algorithm>
#include <limits>

#include "runtime/base/arithmetic.h"
#include "runtime/ops/lists.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/strided_read.h"

namespace tenon {
namespace {

// What a slice takes of one axis.
struct AxisSlice {
  Dim count;
  int64_t first = 0;
  int64_t step = 1;
};

AxisSlice SliceOfNumbers(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {0};
  step = std::clamp(step, -size, size);
  const int64_t back = step < 0 ? 1 : 0;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - back);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, -back, size - back);
  const int64_t distance = std::max<int64_t>(0, step < 0 ? start - end : end - start);
  return {DivideRoundingUp(distance, std::abs(step)), start, step};
}

AxisSlice SliceAxis(const Dim& size, const Dim& start, const Dim& end, const Dim& step) {
  if (const auto n = AsNumbers({size, start, end, step})) {
    return SliceOfNumbers((*n)[0], (*n)[1], (*n)[2], (*n)[3]);
  }
  // Exporters write "to the end" as the largest int32 or int64.
  const bool to_end =
      end == size || (end.is_number() && end.number() >= std::numeric_limits<int32_t>::max());
  return {start == 0 && step == 1 && to_end ? size : Dim()};
}

absl::StatusOr<std::vector<AxisSlice>> SliceAxes(Facts inputs) {
  const Fact& x = inputs[0];
  std::vector<AxisSlice> slices(x.rank());
  TENON_ASSIGN_OR_RETURN(const auto starts, ListOperand(inputs[1], "the list of starts"));
  TENON_ASSIGN_OR_RETURN(const auto ends, ListOperand(inputs[2], "the list of ends"));
  if (!starts || !ends) return slices;
  TENON_ASSIGN_OR_RETURN(const auto axes, AxesOperand(inputs, 3, x.rank(), starts->size()));
  std::optional<Dims> steps = Dims(starts->size(), 1);
  if (inputs.has(4)) {
    TENON_ASSIGN_OR_RETURN(steps, ListOperand(inputs[4], "the list of steps"));
  }
  if (!axes || !steps) return slices;
  const size_t count = starts->size();
  if (ends->size() != count || axes->size() != count || steps->size() != count) {
    return Invalid("there are ", count, " starts, ", ends->size(), " ends, ", axes->size(),
                   " axes and ", steps->size(), " steps");
  }
  for (int axis = 0; axis < x.rank(); ++axis) slices[axis].count = x.shape[axis];
  for (size_t i = 0; i < count; ++i) {
    if ((*steps)[i] == 0) return Invalid("a step cannot be 0");
    const int axis = (*axes)[i];
    slices[axis] = SliceAxis(x.shape[axis], (*starts)[i], (*ends)[i], (*steps)[i]);
  }
  return slices;
}

class SliceOp : public StridedReadOp<Slice> {
 public:
  using StridedReadOp::StridedReadOp;

  OpTraits traits() const override {
    return {.name = "Slice",
            .required_inputs = 3,
            .max_inputs = 5,
            .shape_inputs = {1, 2, 3, 4},
            .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_ASSIGN_OR_RETURN(const auto slices, SliceAxes(inputs));
    for (const AxisSlice& slice : slices) outputs[0].shape.push_back(slice.count);
    return absl::OkStatus();
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    const auto slices = SliceAxes(inputs);
    return input == 0 && slices.ok() && (*slices)[axis].count == inputs[0].shape[axis];
  }

 private:
  StridedRead Describe(Facts inputs, const TensorShape& output) const override {
    const std::vector<AxisSlice> slices = *SliceAxes(inputs);
    StridedRead read = {output, StridesOf(inputs[0].sizes())};
    for (size_t axis = 0; axis < slices.size(); ++axis) {
      read.offset += slices[axis].first * read.strides[axis];
      read.strides[axis] *= slices[axis].step;
    }
    return read;
  }
};

}  // namespace

OpPtr MakeOp(Slice attributes) { return std::make_shared<SliceOp>(attributes); }

}  // namespace tenon
