// An operator whose output is its input read through strides: a transposition, a slice or a
// broadcast. It says only which strides; the reference and the kernel both follow from them.
#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// Output element i, counted row-major over `shape`, is input element offset + index(i) . strides.
struct StridedRead {
  TensorShape shape;
  TensorShape strides;
  int64_t offset = 0;

  void Evaluate(const ConstTensor& input, const Tensor& output) const;
  Kernel Prepare(DataType type) const;
};

// The facts of tensors at hand, with their values, so that Evaluate can share code with Infer.
class FactsOfInputs {
 public:
  // Only the shape of input 0 is taken.
  explicit FactsOfInputs(Inputs inputs);
  Facts facts() const { return pointers_; }

 private:
  std::vector<Fact> facts_;
  std::vector<const Fact*> pointers_;
};

template <typename A>
class StridedReadOp : public OpWith<A> {
 public:
  using OpWith<A>::OpWith;

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const final {
    Describe(FactsOfInputs(inputs).facts(), outputs[0].shape()).Evaluate(inputs[0], outputs[0]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const final {
    return Describe(inputs, outputs[0].sizes()).Prepare(inputs[0].type);
  }

 private:
  // For concrete facts that Infer has accepted.
  virtual StridedRead Describe(Facts inputs, const TensorShape& output) const = 0;
};

}  // namespace tenon
