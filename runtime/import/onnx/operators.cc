#include "runtime/import/onnx/operators.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

// The other operators' older forms mean the same, or have attributes that are refused.
constexpr std::array kRedefinedInOldestOpset = {
    "Add",  "And",     "AveragePool", "BatchNormalization",
    "Div",  "Dropout", "Equal",       "GRU",
    "Gemm", "Greater", "LSTM",        "Less",
    "Mul",  "Or",      "PRelu",       "Pow",
    "RNN",  "Sub",     "Upsample",    "Xor"};

}  // namespace

const OperatorTable& AllOperators() {
  static const OperatorTable* const kTable = [] {
    auto* table = new OperatorTable;
    for (const auto family :
         {AttentionOperators, ControlFlowOperators, EinsumOperators, ElementwiseOperators,
          IndexingOperators, NormalizationOperators, PoolingOperators, ProductOperators,
          QuantizedOperators, RecurrentOperators, ReductionOperators, SamplingOperators,
          ShapeOperators}) {
      table->merge(family());
    }
    return table;
  }();
  return *kTable;
}

absl::StatusOr<int64_t> CheckOpset(const NodeDef& node, const Opsets& opsets) {
  const auto declared = opsets.find(node.domain);
  if (!node.domain.empty()) {
    if (declared == opsets.end() || declared->second == 1) return 1;
    return Unsupported("unsupported opset ", declared->second, " of ", Quoted(node.domain));
  }
  if (declared == opsets.end()) return Invalid("the model declares no opset");
  const int64_t opset = declared->second;
  const bool redefined = std::ranges::count(kRedefinedInOldestOpset, node.op) > 0;
  if (opset > kNewestOpset || opset < (redefined ? kOldestOpset : 1)) {
    return Unsupported("unsupported opset ", opset, " (Tenon reads ", kOldestOpset, " to ",
                       kNewestOpset, ")");
  }
  return opset;
}

bool IsPrivateToAnEngine(const NodeDef& node) {
  const auto in_domain = [&](const char* prefix) { return absl::StartsWith(node.domain, prefix); };
  return std::ranges::any_of(std::array{"com.microsoft", "com.ms.", "org.openvino", "trt"},
                             in_domain) ||
         node.op == "SimplifiedLayerNormalization" || absl::StartsWith(node.op, "Memcpy");
}

}  // namespace tenon::onnx
