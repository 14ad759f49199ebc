#pragma once

#include <optional>

#include "runtime/graph/op.h"
#include "runtime/ops/attributes.h"

namespace tenon {

// clang-format off
enum class BinaryKind : uint8_t {
  kAdd, kSub, kMul,
  kDiv,  // Integers are cut toward zero. Dividing an integer by 0 is an error of the run.
  kFloorDiv,
  kFloorMod,  // Has the divisor's sign.
  kTruncMod,  // Has the dividend's sign.
  kPow,       // The exponent may be of another type.
  kMin, kMax, kSquaredDifference,
  kPRelu,  // a * b where a is below 0, else a.
  kAnd, kOr, kXor,  // Logical for bool, bitwise for integers.
  kShiftLeft, kShiftRight,
  // These give bool.
  kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual,
};
// clang-format on

struct BinaryQuantization {
  Affine a;
  Affine b;
  Affine output;
};

// Two operands of one type, broadcast as in NumPy. Integer arithmetic wraps around.
struct Binary {
  BinaryKind kind = BinaryKind::kAdd;
  Clamp clamp;  // For float32 and quantised results.
  // For kAdd, kSub and kMul on codes.
  std::optional<BinaryQuantization> quantization;
};
OpPtr MakeOp(Binary attributes);

}  // namespace tenon
