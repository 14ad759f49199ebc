#pragma once

#include "runtime/graph/op.h"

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

struct Unary {
  UnaryKind kind = UnaryKind::kAbs;
  double alpha = 0;
  double beta = 0;
};
OpPtr MakeOp(Unary attributes);

}  // namespace tenon
