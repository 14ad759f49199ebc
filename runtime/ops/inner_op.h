// An operator that another one calls as a step of its own work, and so shares its kernels.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/graph/infer.h"

namespace tenon {

class InnerOp {
 public:
  static constexpr int kMaxInputs = 4;
  using InputFacts = std::vector<std::optional<Fact>>;
  using Pointers = std::array<const void*, kMaxInputs>;

  InnerOp() = default;
  explicit InnerOp(OpPtr op) : op_(std::move(op)) {}

  // Lets the operator pack the constants among `inputs`.
  absl::Status Pack(const InputFacts& inputs, WeightStore& store);
  bool has_absorbed(int input) const { return absorbed_[input]; }

  // Fixes the shapes of the inputs, and so of the one output.
  absl::Status Prepare(InputFacts inputs, Method method);
  const Kernel& kernel() const { return kernel_; }

  // Inputs that were constants in Prepare need no pointer. `args` lends its scratch and pool.
  absl::Status Run(Pointers inputs, void* output, const KernelArgs& args) const;

 private:
  absl::Status RunReference(const Pointers& inputs, void* output) const;

  OpPtr op_;
  std::array<bool, kMaxInputs> absorbed_ = {};
  InputFacts inputs_;
  Fact output_;
  Kernel kernel_;
};

}  // namespace tenon
