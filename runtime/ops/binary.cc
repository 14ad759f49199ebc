#include "runtime/ops/binary.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <utility>

#include "runtime/kernels/vector/plain_loops.h"
#include "runtime/ops/binary_codes.h"
#include "runtime/ops/codes.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// clang-format off
constexpr std::array kBinaryNames = {
    "Add", "Sub", "Mul", "Div", "FloorDiv", "FloorMod", "TruncMod", "Pow", "Min", "Max",
    "SquaredDifference", "PRelu", "And", "Or", "Xor", "ShiftLeft", "ShiftRight", "Equal",
    "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"};
// clang-format on
static_assert(kBinaryNames.size() == static_cast<size_t>(BinaryKind::kGreaterEqual) + 1);

bool IsComparison(BinaryKind kind) { return kind >= BinaryKind::kEqual; }
bool IsDivision(BinaryKind kind) {
  return kind >= BinaryKind::kDiv && kind <= BinaryKind::kTruncMod;
}

bool BinaryTakes(BinaryKind kind, DataType type) {
  using enum BinaryKind;
  if (kind == kShiftLeft || kind == kShiftRight) return IsInteger(type);
  if (kind == kAnd || kind == kOr || kind == kXor) return !IsFloat(type);
  return type != DataType::kBool || IsComparison(kind) || kind == kAdd || kind == kMul ||
         kind == kMin || kind == kMax;
}

template <typename T>
bool ApplyComparison(BinaryKind kind, T a, T b) {
  // clang-format off
  switch (kind) {
    case BinaryKind::kEqual: return a == b;
    case BinaryKind::kNotEqual: return a != b;
    case BinaryKind::kLess: return a < b;
    case BinaryKind::kLessEqual: return a <= b;
    case BinaryKind::kGreater: return a > b;
    default: return a >= b;
  }
  // clang-format on
}

double ApplyToReals(BinaryKind kind, double a, double b) {
  using enum BinaryKind;
  // clang-format off
  switch (kind) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kFloorDiv: return std::floor(a / b);
    case kFloorMod: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kTruncMod: return std::fmod(a, b);
    case kPow: return std::pow(a, b);
    case kMin: return std::isnan(b) ? b : std::min(a, b);
    case kMax: return std::isnan(b) ? b : std::max(a, b);
    case kSquaredDifference: return (a - b) * (a - b);
    case kPRelu: return a < 0 ? a * b : a;
    default: return ApplyComparison(kind, a, b) ? 1 : 0;
  }
  // clang-format on
}

// Wide is int64_t, or uint64_t for that type. `b` is not 0 in a division.
template <typename Wide>
uint64_t ApplyToIntegers(BinaryKind kind, Wide a, Wide b) {
  using enum BinaryKind;
  const uint64_t x = a;
  const uint64_t y = b;
  const auto negative = [](Wide value) { return std::cmp_less(value, 0); };
  if (IsDivision(kind)) {
    const bool negates = std::cmp_equal(b, -1);  // The one divisor that can overflow.
    const uint64_t quotient = negates ? -x : a / b;
    const Wide rest = negates ? 0 : a % b;
    const bool adjust = rest != 0 && negative(rest) != negative(b);
    if (kind == kDiv || kind == kFloorDiv) return quotient - (kind == kFloorDiv && adjust ? 1 : 0);
    return kind == kFloorMod && adjust ? rest + b : rest;
  }
  // clang-format off
  switch (kind) {
    case kAdd: return x + y;
    case kSub: return x - y;
    case kMul: return x * y;
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    case kSquaredDifference: return (x - y) * (x - y);
    case kPRelu: return negative(a) ? x * y : x;
    case kAnd: return x & y;
    case kOr: return x | y;
    case kXor: return x ^ y;
    case kShiftLeft: return y < 64 ? x << y : 0;
    case kShiftRight: return y < 64 ? a >> y : a >> 63 >> 1;
    case kPow: {
      if (negative(b) && a != 1 && !std::cmp_equal(a, -1)) return 0;
      uint64_t power = 1;
      for (uint64_t bits = y, square = x; bits != 0; bits /= 2, square *= square) {
        if (bits % 2 != 0) power *= square;
      }
      return power;
    }
    default: return ApplyComparison(kind, a, b) ? 1 : 0;
  }
  // clang-format on
}

// These two leave their results in `a`.
void CombineReals(const Binary& op, std::span<double> a, std::span<const double> b) {
  for (size_t i = 0; i < a.size(); ++i) {
    const double value = ApplyToReals(op.kind, a[i], b[i]);
    a[i] = std::min<double>(std::max<double>(value, op.clamp.low), op.clamp.high);
  }
}

// False if it meets a division by zero.
bool CombineWholeNumbers(BinaryKind kind, DataType b_type, std::span<int64_t> a,
                         std::span<const int64_t> b) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (IsDivision(kind) && b[i] == 0) return false;
    a[i] = b_type == DataType::kUint64 ? ApplyToIntegers<uint64_t>(kind, a[i], b[i])
                                       : ApplyToIntegers<int64_t>(kind, a[i], b[i]);
  }
  return true;
}

absl::Status DivisionByZero() { return Invalid("an integer is divided by zero"); }

// For any kind and types, with the reference's own arithmetic.
Kernel WidenedBinaryKernel(const Binary& op, Facts inputs, const Fact& output) {
  const std::array types = {inputs[0].type, inputs[1].type};
  const DataType result = output.type;
  const auto run = [=, plan = PlanBroadcast(inputs, 2, output, 10)](const KernelArgs& args) {
    std::atomic<bool> failed = false;
    plan.Run(args.inputs, args.outputs[0], args.pool,
             [&](const void* const* x, void* y, int64_t n) {
               if (IsFloat(types[0]) || IsFloat(types[1])) {
                 return MapWidened<double>(types, x, result, y, n, [&](const auto& blocks) {
                   CombineReals(op, blocks[0], blocks[1]);
                 });
               }
               MapWidened<int64_t>(types, x, result, y, n, [&](const auto& blocks) {
                 if (!CombineWholeNumbers(op.kind, types[1], blocks[0], blocks[1])) failed = true;
               });
             });
    return failed ? DivisionByZero() : absl::OkStatus();
  };
  return {"widened binary", run};
}

// Empty for a kind that has no vector loop.
Kernel FloatBinaryKernel(const Binary& op, Facts inputs, const Fact& output) {
  if (const std::optional<double> exponent = inputs[1].Scalar();
      op.kind == BinaryKind::kPow && exponent && op.clamp == Clamp{}) {
    const UnaryLoop loop = ActiveLoops().find_power(*exponent);
    return loop == nullptr ? Kernel()
                           : FloatMapKernel("power", inputs, output, 1, loop, *exponent, 0);
  }
  const BinaryLoop loop = ActiveLoops().find_binary(op.kind);
  if (loop == nullptr) return {};
  const Bounds bounds = {op.clamp.low, op.clamp.high};
  return ElementwiseKernel(VectorKernelName("binary"), inputs, 2, output, 0.4,
                           [=](const void* const* x, void* y, int64_t n) {
                             loop(static_cast<const float*>(x[0]), static_cast<const float*>(x[1]),
                                  static_cast<float*>(y), n, bounds);
                           });
}

Dim ApplyToDims(BinaryKind kind, const Dim& a, const Dim& b) {
  const auto below = [](const Dim& x, const Dim& y) {
    return x.is_number() && x.number() < 0 && y.is_nonnegative();
  };
  if (a.is_number() && b.is_number() && !(IsDivision(kind) && b == 0)) {
    return static_cast<int64_t>(ApplyToIntegers(kind, a.number(), b.number()));
  }
  // clang-format off
  switch (kind) {
    case BinaryKind::kAdd: return a + b;
    case BinaryKind::kSub: return a - b;
    case BinaryKind::kMul: return a * b;
    case BinaryKind::kDiv:
    case BinaryKind::kFloorDiv: return b.is_number() ? a / b : Dim();  // A symbol may be 0.
    default: break;
  }
  // clang-format on
  if (!IsComparison(kind)) return {};
  if (a == b) return ApplyComparison(kind, 0, 0) ? 1 : 0;
  if (below(a, b)) return ApplyComparison(kind, 0, 1) ? 1 : 0;
  if (below(b, a)) return ApplyComparison(kind, 1, 0) ? 1 : 0;
  return {};
}

class BinaryOp final : public OpWith<Binary> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = kBinaryNames.at(static_cast<size_t>(kind())),
            .kind = OpKind::kElementwise,
            .required_inputs = 2};
  }

  DataType OutputType(int /*output*/, Facts inputs) const override {
    if (const auto& codes = attributes().quantization) return codes->output.type;
    return IsComparison(kind()) ? DataType::kBool : inputs[0].type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(CheckTypes(inputs[0], inputs[1], outputs[0].type));
    TENON_ASSIGN_OR_RETURN(outputs[0].shape, Broadcast(inputs[0].shape, inputs[1].shape));
    if (inputs[0].type != DataType::kBool && inputs[0].type != DataType::kUint64) {
      CombineElements(inputs, outputs[0],
                      [&](const Dims& pair) { return ApplyToDims(kind(), pair[0], pair[1]); });
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const auto& codes = attributes().quantization;
    const ConstTensor& a = inputs[0];
    const ConstTensor& b = inputs[1];
    const Tensor& output = outputs[0];
    if (!codes && !IsFloat(a.type()) && !IsFloat(b.type())) return EvaluateIntegers(a, b, output);

    std::vector<double> values =
        BroadcastValues(codes ? DecodeReals(a, codes->a) : ToDoubles(a), a.shape(), output.shape());
    const std::vector<double> others =
        BroadcastValues(codes ? DecodeReals(b, codes->b) : ToDoubles(b), b.shape(), output.shape());
    CombineReals(attributes(), values, others);
    if (codes) {
      EncodeReals(std::move(values), codes->output, output);
    } else {
      StoreDoubles(values, output);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const Binary& op = attributes();
    if (op.quantization) return QuantizedBinaryKernel(op, inputs, outputs[0]);
    if (outputs[0].type == DataType::kFloat32) {
      if (Kernel kernel = FloatBinaryKernel(op, inputs, outputs[0]); kernel.run) return kernel;
    }
    if (const RowLoop loop = FindPlainBinary(op.kind, inputs[0].type)) {
      return ElementwiseKernel("plain binary", inputs, 2, outputs[0], 0.7, loop);
    }
    return WidenedBinaryKernel(op, inputs, outputs[0]);
  }

 private:
  BinaryKind kind() const { return attributes().kind; }

  absl::Status CheckTypes(const Fact& a, const Fact& b, DataType result) const {
    if (std::isnan(attributes().clamp.low) || std::isnan(attributes().clamp.high)) {
      return Invalid("a bound cannot be NaN");
    }
    if (const auto& codes = attributes().quantization) {
      if (kind() > BinaryKind::kMul) return Unsupported("there is no quantised form");
      TENON_RETURN_IF_ERROR(CheckCodes(Requantization{codes->a, codes->output}, a));
      return CheckCodes(Requantization{codes->b, codes->output}, b);
    }
    if (attributes().clamp != Clamp{} && result != DataType::kFloat32) {
      return Unsupported("a result of ", DataTypeName(result), " cannot have a fused activation");
    }
    for (const DataType type : {a.type, b.type}) {
      if (!BinaryTakes(kind(), type)) return Invalid("an operand cannot be ", DataTypeName(type));
    }
    if (kind() == BinaryKind::kPow) return absl::OkStatus();
    return ExpectType(b, a.type, "the second operand");
  }

  absl::Status EvaluateIntegers(const ConstTensor& a, const ConstTensor& b,
                                const Tensor& output) const {
    std::vector<int64_t> values = BroadcastValues(ToIntegers(a), a.shape(), output.shape());
    const std::vector<int64_t> others = BroadcastValues(ToIntegers(b), b.shape(), output.shape());
    if (!CombineWholeNumbers(kind(), b.type(), values, others)) return DivisionByZero();
    StoreIntegers(values, output);
    return absl::OkStatus();
  }
};

}  // namespace

OpPtr MakeOp(Binary attributes) { return std::make_shared<BinaryOp>(attributes); }

}  // namespace tenon
