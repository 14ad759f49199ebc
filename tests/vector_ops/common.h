#pragma once

#include <array>
#include <limits>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "runtime/graph/infer.h"
#include "runtime/ops/attributes.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// On both sides of one vector and of four, for 4 to 32 lanes.
inline constexpr std::array<int64_t, 10> kEdgeLengths = {1, 3, 8, 15, 17, 32, 33, 63, 71, 129};

inline constexpr Tolerance kOneCode = {.absolute = 1};

class VectorOpTest : public testing::Test {
 protected:
  OwnedTensor Random(DataType type, TensorShape shape, double low, double high) {
    return RandomTensor(random_, type, std::move(shape), low, high);
  }
  // Floats in [-4, 4]; integers over all that 16 bits hold.
  OwnedTensor Random(DataType type, TensorShape shape) {
    const double reach = IsFloat(type) ? 4 : 65535;
    return Random(type, std::move(shape), -reach, reach);
  }
  OwnedTensor Random(TensorShape shape) { return Random(DataType::kFloat32, std::move(shape)); }

  // With a few infinities and NaNs among the numbers.
  OwnedTensor RandomWithSpecials(TensorShape shape) {
    OwnedTensor tensor = Random(std::move(shape));
    for (const double special : {kInf, -kInf, kNan}) {
      tensor.mutable_values<float>()[random_() % tensor.num_elements()] = special;
    }
    return tensor;
  }

  std::mt19937 random_{7};
};

inline OwnedTensor Integers(DataType type, const std::vector<int64_t>& values) {
  return TensorOfIntegers(type, {std::ssize(values)}, values);
}

inline OwnedTensor Floats(const std::vector<double>& values) {
  return Floats({std::ssize(values)}, values);
}

// Whether the reference evaluation gives `expected`, and so does the kernel.
inline testing::AssertionResult Gives(const OpPtr& op, const std::vector<Operand>& operands,
                                      const ConstTensor& expected, Tolerance tolerance = {}) {
  const auto outputs = RunReference(op, operands);
  if (!outputs.ok()) return testing::AssertionFailure() << outputs.status();
  if (auto result = Matches((*outputs)[0], expected, tolerance); !result) return result;
  if (!IsFloat(expected.type()) && tolerance.absolute == 0 &&
      ToIntegers((*outputs)[0]) != ToIntegers(expected)) {
    return testing::AssertionFailure() << "the integers differ beyond a double's precision";
  }
  return KernelMatchesReference(op, operands, tolerance);
}

inline std::string ErrorOf(const OpPtr& op, const std::vector<Operand>& operands) {
  return std::string(RunReference(op, operands).status().message());
}

inline Fact InferOne(const OpPtr& op, const std::vector<Fact>& inputs) {
  std::vector<const Fact*> operands;
  for (const Fact& input : inputs) operands.push_back(&input);
  return InferOutputs(*op, operands, 1).value()[0];
}

}  // namespace tenon
