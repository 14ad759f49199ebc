#include <numeric>

#include "runtime/import/tflite/operators.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/select.h"

namespace tenon::tflite {

void LowerUnary(Lowering& n, Unary function) { n.Write(n.Add(function, {n.Real(0)})); }

void LowerGelu(Lowering& n) {
  const bool approximate = n.options<schema::GeluOptions>().approximate();
  LowerUnary(n, {approximate ? UnaryKind::kGeluTanh : UnaryKind::kGelu});
}

void LowerLeakyRelu(Lowering& n) {
  LowerUnary(n, {UnaryKind::kLeakyRelu, n.options<schema::LeakyReluOptions>().alpha()});
}

void LowerSquare(Lowering& n) {
  const ValueId x = n.Real(0);
  n.Write(n.Combine(BinaryKind::kMul, x, x));
}

void LowerBinary(Lowering& n, BinaryKind kind, schema::Activation activation) {
  const ValueIds operands = {n.Real(0), n.Real(1)};
  if (n.fact(operands[0]).type == DataType::kFloat32) {
    n.Write(n.Add(Binary{kind, n.ClampOf(activation)}, operands));
  } else {
    n.Write(n.Activated(n.Add(Binary{kind}, operands), activation));
  }
}

void LowerAddN(Lowering& n) {
  ValueId sum = n.Real(0);
  for (int i = 1; i < n.input_count(); ++i) sum = n.Combine(BinaryKind::kAdd, sum, n.Real(i));
  n.Write(sum);
}

// Codes are cast as plain integers.
void LowerCast(Lowering& n) { n.Write(n.Converted(n.Raw(0), n.output().info.type)); }

void LowerDequantize(Lowering& n) {
  const TensorSpec& x = n.input(0);
  n.Write(IsFloat(x.info.type) ? n.Converted(n.Raw(0), DataType::kFloat32)
                               : n.Dequantized(n.Raw(0), x));
}

void LowerQuantize(Lowering& n) {
  const TensorSpec& x = n.input(0);
  n.Write(n.Quantized(IsFloat(x.info.type) ? n.Raw(0) : n.Dequantized(n.Raw(0), x), n.output()));
}

void LowerSelectV2(Lowering& n) { n.Write(n.Add(Select{}, {n.Raw(0), n.Real(1), n.Real(2)})); }

void LowerSelect(Lowering& n) {
  const ValueId condition = n.Raw(0);
  const int rank = n.RankOf(n.Raw(1));
  if (n.RankOf(condition) != 1 || rank <= 1) return LowerSelectV2(n);
  // A vector chooses along the first axis.
  std::vector<int64_t> axes(rank - 1);
  std::iota(axes.begin(), axes.end(), 1);
  const ValueId column = n.Add(Unsqueeze{}, {condition, n.Integers(axes)});
  n.Write(n.Add(Select{}, {column, n.Real(1), n.Real(2)}));
}

}  // namespace tenon::tflite
