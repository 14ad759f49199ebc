// The functions that the Unary, Binary and Reduce operators and their kernels compute.
#pragma once

#include <cstdint>

namespace tenon {

// clang-format off
enum class UnaryKind : uint8_t {
  kAbs, kNeg, kSign, kFloor, kCeil,
  kRound,  // Ties to even.
  kSqrt, kRsqrt, kReciprocal, kExp, kLog, kErf,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kSigmoid, kSoftplus, kSoftsign, kGelu, kGeluTanh, kMish, kHardSwish,
  kSwish,            // x * sigmoid(alpha * x)
  kHardSigmoid,      // alpha * x + beta, within [0, 1]
  kLeakyRelu,        // alpha * x below 0
  kElu,              // beta * (alpha * (exp(x) - 1) below 0, else x); beta is 1 but for SELU
  kCelu,             // alpha * (exp(x / alpha) - 1) below 0
  kThresholdedRelu,  // x above alpha, else 0
  kClip,             // Within [alpha, beta]; ReLU is [0, infinity].
  kNot,              // Logical for bool, bitwise for integers.
  kIsNan,            // Gives bool.
  kIsInf,            // Gives bool: minus infinity if alpha is not 0, plus infinity if beta is not.
};
// clang-format on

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

// For bool, kMin is "all" and kMax is "any".
enum class ReduceKind : uint8_t { kSum, kMean, kProduct, kMin, kMax };

}  // namespace tenon
