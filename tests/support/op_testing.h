// Runs one operator by itself, by its reference evaluation or as a plan would.
#pragma once

#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runtime/base/precision.h"
#include "runtime/graph/op.h"

namespace tenon {

struct Operand {
  Operand() = default;                                        // Absent.
  Operand(OwnedTensor tensor) : tensor(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)

  std::optional<OwnedTensor> tensor;
  bool is_constant = false;  // Else Pack and Prepare see only its shape, if the operator allows.
};
Operand AsConstant(OwnedTensor tensor);

// Floats in [low, high]; integers over the part of that range that their type holds.
OwnedTensor RandomTensor(std::mt19937& random, DataType type, TensorShape shape, double low = -1,
                         double high = 1);
OwnedTensor Floats(TensorShape shape, const std::vector<double>& values);
OwnedTensor Int64s(const std::vector<int64_t>& values);

absl::StatusOr<std::vector<OwnedTensor>> RunReference(const OpPtr& op,
                                                      const std::vector<Operand>& operands,
                                                      int output_count = 1);

// Elements match if they differ by at most absolute + relative * |expected|, or are both NaN.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// A failure gives the worst element.
testing::AssertionResult Matches(const ConstTensor& actual, const ConstTensor& expected,
                                 Tolerance tolerance = {});

// Whether, at each instruction set of this CPU, alone and with helper threads, the operator has a
// kernel that gives the reference's outputs. The bytes past each input and in the scratch are NaNs,
// and those past each output must stay as they were. Instruction sets that lack `precision` are
// left out.
testing::AssertionResult KernelMatchesReference(const OpPtr& op,
                                                const std::vector<Operand>& operands,
                                                Tolerance tolerance = {}, int output_count = 1,
                                                Precision precision = Precision::kFloat32);

}  // namespace tenon
