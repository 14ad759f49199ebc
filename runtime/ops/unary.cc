#include "runtime/ops/unary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "runtime/kernels/vector/plain_loops.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// clang-format off
constexpr std::array kUnaryNames = {
    "Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Rsqrt", "Reciprocal", "Exp", "Log",
    "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh",
    "Atanh", "Sigmoid", "Softplus", "Softsign", "Gelu", "GeluTanh", "Mish", "HardSwish", "Swish",
    "HardSigmoid", "LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "Clip", "Not", "IsNan", "IsInf"};
// clang-format on
static_assert(kUnaryNames.size() == static_cast<size_t>(UnaryKind::kIsInf) + 1);

double ExactSigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double ExactSoftplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double ApplyUnary(const Unary& op, double x) {
  using enum UnaryKind;
  const double root_of_2_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // clang-format off
  switch (op.kind) {
    case kAbs: return std::abs(x);
    case kNeg: return -x;
    case kSign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::nearbyint(x);
    case kSqrt: return std::sqrt(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kReciprocal: return 1 / x;
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kErf: return std::erf(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kTanh: return std::tanh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kSigmoid: return ExactSigmoid(x);
    case kSoftplus: return ExactSoftplus(x);
    case kSoftsign: return x / (1 + std::abs(x));
    case kGelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case kGeluTanh: return x * ExactSigmoid(2 * root_of_2_over_pi * (x + 0.044715 * x * x * x));
    case kMish: return x * std::tanh(ExactSoftplus(x));
    case kHardSwish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case kSwish: return x * ExactSigmoid(op.alpha * x);
    case kHardSigmoid: return std::clamp(op.alpha * x + op.beta, 0.0, 1.0);
    case kLeakyRelu: return x < 0 ? op.alpha * x : x;
    case kElu: return op.beta * (x < 0 ? op.alpha * std::expm1(x) : x);
    case kCelu: return x < 0 ? op.alpha * std::expm1(x / op.alpha) : x;
    case kThresholdedRelu: return x > op.alpha ? x : 0;
    case kClip: return std::min(std::max(x, op.alpha), op.beta);
    case kNot: return x == 0 ? 1 : 0;
    case kIsNan: return std::isnan(x) ? 1 : 0;
    case kIsInf: return std::isinf(x) && (x < 0 ? op.alpha : op.beta) != 0 ? 1 : 0;
  }
  // clang-format on
  return x;
}

// The kinds whose results are exact in integers. False, with `values` untouched, for the others.
bool ApplyIntegerUnary(const Unary& op, DataType type, std::span<int64_t> values) {
  const auto map = [&](absl::FunctionRef<int64_t(int64_t)> function) {
    std::ranges::transform(values, values.begin(), function);
    return true;
  };
  const auto less = [type](int64_t a, int64_t b) { return IntegerLess(type, a, b); };
  const auto negate = [](int64_t x) { return static_cast<int64_t>(-static_cast<uint64_t>(x)); };
  switch (op.kind) {
    case UnaryKind::kAbs:
      return map([&](int64_t x) { return less(x, 0) ? negate(x) : x; });
    case UnaryKind::kNeg:
      return map(negate);
    case UnaryKind::kNot:
      return map([](int64_t x) { return ~x; });
    case UnaryKind::kClip: {
      const int64_t low = SaturateTo(type, op.alpha);
      const int64_t high = SaturateTo(type, op.beta);
      return map([&](int64_t x) { return std::min(std::max(x, low, less), high, less); });
    }
    default:
      return op.kind >= UnaryKind::kFloor && op.kind <= UnaryKind::kRound;
  }
}

double CyclesOfUnary(UnaryKind kind) {
  const bool cheap = kind <= UnaryKind::kRound || kind == UnaryKind::kHardSwish ||
                     kind == UnaryKind::kLeakyRelu || kind == UnaryKind::kClip;
  return cheap ? 0.3 : 1;
}

Kernel FloatTestKernel(const Unary& op, Facts inputs, const Fact& output) {
  // Nothing equals NaN, so it stands for an infinity that is not looked for.
  using Limits = std::numeric_limits<float>;
  const float low = op.alpha != 0 ? -Limits::infinity() : Limits::quiet_NaN();
  const float high = op.beta != 0 ? Limits::infinity() : Limits::quiet_NaN();
  return ElementwiseKernel(
      VectorKernelName("test"), inputs, 1, output, 0.2,
      [=, loops = &ActiveLoops()](const void* const* in, void* out, int64_t n) {
        const auto* x = static_cast<const float*>(in[0]);
        auto* y = static_cast<uint8_t*>(out);
        if (op.kind == UnaryKind::kIsNan) return loops->is_nan(x, y, n);
        loops->is_either(x, y, n, low, high);
      });
}

class UnaryOp final : public OpWith<Unary> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = kUnaryNames.at(static_cast<size_t>(attributes().kind)),
            .kind = OpKind::kElementwise};
  }

  DataType OutputType(int /*output*/, Facts inputs) const override {
    return attributes().kind >= UnaryKind::kIsNan ? DataType::kBool : inputs[0].type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const bool is_not = attributes().kind == UnaryKind::kNot;
    if (is_not ? IsFloat(inputs[0].type) : inputs[0].type == DataType::kBool) {
      return Invalid("the input cannot be ", DataTypeName(inputs[0].type));
    }
    outputs[0].shape = inputs[0].shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    if (IsInteger(inputs[0].type())) {
      std::vector<int64_t> values = ToIntegers(inputs[0]);
      if (ApplyIntegerUnary(attributes(), inputs[0].type(), values)) {
        StoreIntegers(values, outputs[0]);
        return absl::OkStatus();
      }
    }
    std::vector<double> values = ToDoubles(inputs[0]);
    for (double& value : values) value = ApplyUnary(attributes(), value);
    StoreDoubles(values, outputs[0]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const Unary op = attributes();
    const DataType type = inputs[0].type;
    const DataType result = outputs[0].type;
    if (SizeOf(type) == 1) return PrepareTable(inputs, outputs[0]);
    if (const UnaryLoop loop = ActiveLoops().find_unary(op.kind);
        loop != nullptr && type == DataType::kFloat32) {
      return FloatMapKernel("map", inputs, outputs[0], CyclesOfUnary(op.kind), loop, op.alpha,
                            op.beta);
    }
    if (type == DataType::kFloat32 && result == DataType::kBool) {
      return FloatTestKernel(op, inputs, outputs[0]);
    }
    const bool exact = IsInteger(type) && ApplyIntegerUnary(op, type, {});
    return ElementwiseKernel(
        "plain map", inputs, 1, outputs[0], exact ? 4 : 20,
        [=](const void* const* x, void* y, int64_t n) {
          if (exact) {
            return MapWidened<int64_t>({&type, 1}, x, result, y, n, [&](const auto& blocks) {
              ApplyIntegerUnary(op, type, blocks[0]);
            });
          }
          MapWidened<double>({&type, 1}, x, result, y, n, [&](const auto& blocks) {
            for (double& value : blocks[0]) value = ApplyUnary(op, value);
          });
        });
  }

 private:
  absl::StatusOr<Kernel> PrepareTable(Facts inputs, const Fact& output) const {
    std::vector<int64_t> bytes(256);
    std::iota(bytes.begin(), bytes.end(), 0);
    const OwnedTensor all = TensorOfIntegers(inputs[0].type, {256}, bytes);
    TENON_ASSIGN_OR_RETURN(OwnedTensor table, OwnedTensor::Allocate({{256}, output.type}));
    TENON_RETURN_IF_ERROR(
        Evaluate(std::vector<const ConstTensor*>{&all}, std::array<Tensor, 1>{table}));
    return TableKernel(inputs, output, std::move(table));
  }
};

}  // namespace

OpPtr MakeOp(Unary attributes) { return std::make_shared<UnaryOp>(attributes); }

}  // namespace tenon
