#include "runtime/ops/reshape.h"

#include <algorithm>

#include "runtime/ops/lists.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

OpTraits ViewTraits(const char* name, int required_inputs, int max_inputs) {
  return {.name = name,
          .kind = OpKind::kView,
          .required_inputs = required_inputs,
          .max_inputs = max_inputs,
          .shape_inputs = {1},
          .copied_inputs = {0}};
}

class ReshapeOp : public OpWith<Reshape> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    OpTraits traits = ViewTraits("Reshape", 2, 2);
    traits.accepts_unknown_rank = true;
    return traits;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    TENON_ASSIGN_OR_RETURN(const auto wanted, ListOperand(inputs[1], "the shape"));
    outputs[0].has_rank = wanted.has_value();
    if (!wanted) return absl::OkStatus();
    const auto refuse = [&] {
      return Invalid("cannot reshape ", ToString(x.shape), " to ", ToString(*wanted));
    };
    Dims& shape = outputs[0].shape = *wanted;
    Dim* rest = nullptr;
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == 0 && attributes().zero_copies_dimension) {
        if (x.has_rank && i >= x.shape.size()) return refuse();
        shape[i] = x.has_rank ? x.shape[i] : Dim();
      } else if (shape[i].is_number() && shape[i].number() < 0) {
        if (shape[i] != -1 || rest != nullptr) return refuse();
        rest = &(shape[i] = 1);
      }
    }
    const Dim total = x.has_rank ? Product(x.shape) : Dim();
    if (rest != nullptr) *rest = total / Product(shape);
    const bool settled = x.is_concrete() && AsNumbers(*wanted).has_value();
    if (settled ? Product(shape) != total : !MayEqual(Product(shape), total)) return refuse();
    return absl::OkStatus();
  }
};

class SqueezeOp : public OpWith<Squeeze> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return ViewTraits("Squeeze", 1, 2); }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    TENON_ASSIGN_OR_RETURN(const auto axes, AxesOperand(inputs, 1, x.rank(), 0));
    outputs[0].has_rank = inputs.has(1) ? axes.has_value() : x.is_concrete();
    if (!outputs[0].has_rank) return absl::OkStatus();
    for (int i = 0; i < x.rank(); ++i) {
      if (inputs.has(1) ? std::ranges::count(*axes, i) == 0 : x.shape[i] != 1) {
        outputs[0].shape.push_back(x.shape[i]);
      } else if (!MayEqual(x.shape[i], 1)) {
        return Invalid("axis ", i, " of ", ToString(x.shape), " is not of size 1");
      }
    }
    return absl::OkStatus();
  }
};

class UnsqueezeOp : public OpWith<Unsqueeze> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return ViewTraits("Unsqueeze", 2, 2); }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_ASSIGN_OR_RETURN(const auto list, ListOperand(inputs[1], "the list of axes"));
    outputs[0].has_rank = list.has_value();
    if (!list) return absl::OkStatus();
    const int rank = inputs[0].rank() + static_cast<int>(list->size());
    TENON_ASSIGN_OR_RETURN(const auto axes, AxesOperand(inputs, 1, rank, 0));
    outputs[0].shape.resize(rank);
    for (int i = 0, kept = 0; i < rank && axes; ++i) {
      outputs[0].shape[i] = std::ranges::count(*axes, i) > 0 ? Dim(1) : inputs[0].shape[kept++];
    }
    return absl::OkStatus();
  }
};

class FlattenOp : public OpWith<Flatten> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return ViewTraits("Flatten", 1, 1); }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    int axis = x.rank();
    if (attributes().axis != x.rank()) {
      TENON_ASSIGN_OR_RETURN(axis, ResolveAxis(attributes().axis, x.rank()));
    }
    outputs[0].shape = {Product(x.shape, 0, axis), Product(x.shape, axis, x.rank())};
    return absl::OkStatus();
  }
};

}  // namespace

OpPtr MakeOp(Reshape attributes) { return std::make_shared<ReshapeOp>(attributes); }
OpPtr MakeOp(Squeeze attributes) { return std::make_shared<SqueezeOp>(attributes); }
OpPtr MakeOp(Unsqueeze attributes) { return std::make_shared<UnsqueezeOp>(attributes); }
OpPtr MakeOp(Flatten attributes) { return std::make_shared<FlattenOp>(attributes); }

}  // namespace tenon
