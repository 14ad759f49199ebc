// Lets a pass treat Conv, ConvTranspose and MatMul alike. Their inputs are x, weights and bias.
#pragma once

#include <optional>

#include "runtime/ops/attributes.h"
#include "runtime/ops/product.h"
#include "runtime/passes/rewrite.h"

namespace tenon {

struct ProductNode {
  const Node* node = nullptr;
  int channel_axis = 0;  // Of the weights. In the output it is the last.
  Clamp clamp;
  Arithmetic arithmetic;
  ValueId addend = kNoValue;

  template <typename Form>
  bool Is() const {
    return std::holds_alternative<Form>(arithmetic);
  }
  // The same operator with this struct's clamp, arithmetic and addend. Zero points are kept.
  ValueId Add(Rewriter& r, ValueId x, ValueId weights, ValueId bias) const;
};

// Set if `value` comes from a product, and nothing else reads it.
std::optional<ProductNode> OnlyFromProduct(const Rewriter& r, ValueId value);

// The bounds of a Unary kClip.
std::optional<Clamp> ClampOf(const Node& node);

}  // namespace tenon
