// What the quantisation passes share: recognising real values that are really codes.
#pragma once

#include <optional>

#include "runtime/ops/attributes.h"
#include "runtime/ops/product.h"
#include "runtime/passes/rewrite.h"

namespace tenon {

// The constant, per-tensor parameters of a Quantize or Dequantize node whose codes are of `type`.
// Nothing unless that is int8 or int16, and the scale is a positive float32.
std::optional<Affine> AffineOf(const Rewriter& r, const Node& node, DataType type);

struct Codes {
  ValueId value;
  Affine affine;
};

// Set if `real` is the Dequantize of per-tensor codes.
std::optional<Codes> CodesOf(const Rewriter& r, ValueId real);

struct WeightCodes {
  ValueId value;
  WeightScales scales;
};

// Set if `real` is the Dequantize of constant int8 codes, per tensor or along `channel_axis`.
std::optional<WeightCodes> WeightCodesOf(const Rewriter& r, ValueId real, int channel_axis);

ValueId AddQuantize(Rewriter& r, ValueId real, const Affine& affine);
ValueId AddDequantize(Rewriter& r, ValueId codes, const Affine& affine);

// `value` as a plain constant if it is the Dequantize of constants. Else `value` itself.
ValueId Folded(Rewriter& r, ValueId value);

// The inputs that the node only copies to its outputs, if that is all that it does. Else empty.
std::vector<int> OnlyCopies(const Rewriter& r, const Node& node);

// The node; if it is a Pad, with its default value spelled out, since the code for 0 need not be 0.
Node WithExplicitZero(Rewriter& r, Node node);

}  // namespace tenon
