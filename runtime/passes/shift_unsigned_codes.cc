#include <algorithm>

#include "runtime/ops/quantize.h"
#include "runtime/passes/codes.h"
#include "runtime/passes/passes.h"

namespace tenon {
namespace {

ValueId Flipped(Rewriter& r, ValueId value) {
  const auto flip = r.From<FlipSign>(value);
  return flip ? flip.input(0) : r.Add(FlipSign{}, {value});
}

// An absent zero point is 0 in each place that has a scale, and so becomes -128.
ValueId FlippedZeroPoint(Rewriter& r, const Node& node) {
  if (node.input(2) != kNoValue) return Flipped(r, node.input(2));
  OwnedTensor zeros =
      OwnedTensor::Allocate({r.fact(node.input(1)).sizes(), DataType::kUint8}).value();
  std::ranges::fill(zeros.mutable_bytes(), std::byte{0});
  return Flipped(r, r.Constant(std::move(zeros)));
}

Replacement SinkFlip(Rewriter& r, const Node& original) {
  const auto is_unsigned_flip = [&](ValueId value) {
    return r.From<FlipSign>(value) && r.fact(value).type == DataType::kUint8;
  };
  if (std::ranges::none_of(original.inputs, is_unsigned_flip)) return std::nullopt;
  Node node = WithExplicitZero(r, original);
  const std::vector<int> copied = OnlyCopies(r, node);
  if (std::ranges::none_of(copied, [&](int i) { return is_unsigned_flip(node.inputs[i]); })) {
    return std::nullopt;
  }
  for (const int i : copied) node.inputs[i] = Flipped(r, node.inputs[i]);
  ValueIds outputs = r.Repeat(node, node.inputs);
  for (ValueId& output : outputs) output = Flipped(r, output);
  return outputs;
}

}  // namespace

Replacement ShiftUnsignedCodes(Rewriter& r, const Node& node) {
  const ValueId x = node.inputs[0];
  if (node.op->As<FlipSign>() != nullptr) return Just(Flipped(r, x));
  const bool has_constant_scale = r.fact(node.input(1)).constant.has_value();
  if (const Quantize* quantize = node.op->As<Quantize>();
      quantize != nullptr && quantize->to == DataType::kUint8 && has_constant_scale) {
    return Just(Flipped(r, r.Add(Quantize{DataType::kInt8, quantize->layout},
                                 {x, node.inputs[1], FlippedZeroPoint(r, node)})));
  }
  if (node.op->As<Dequantize>() != nullptr && r.fact(x).type == DataType::kUint8 &&
      has_constant_scale) {
    return r.Repeat(node, {Flipped(r, x), node.inputs[1], FlippedZeroPoint(r, node)});
  }
  return SinkFlip(r, node);
}

}  // namespace tenon
