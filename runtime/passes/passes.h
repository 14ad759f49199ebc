// The rules that Optimize applies, in its order. Each keeps the graph's meaning.
#pragma once

#include "runtime/passes/rewrite.h"

namespace tenon {

// Turns an imported graph into the one that runs: channels-last, fused, and on integer operators.
absl::StatusOr<Graph> Optimize(Graph graph);

// Takes the branch of an If whose condition is known, and drops casts, views and slices that do
// nothing.
Replacement Simplify(Rewriter& r, const Node& node);

// Computes float16 and bfloat16 operators in float32.
absl::StatusOr<Graph> WidenShortFloats(Graph graph);

// Turns uint8 codes into int8 ones, moving each FlipSign along until it meets its inverse.
Replacement ShiftUnsignedCodes(Rewriter& r, const Node& node);

// Moves each Transpose toward the outputs until it meets its inverse. What remains of ONNX's
// channels-first layout is then at the graph's edges.
Replacement SinkTransposes(Rewriter& r, const Node& node);

// Moves each Dequantize past the operators that only copy, so that they copy codes.
Replacement SinkDequantize(Rewriter& r, const Node& node);

// Joins Dequantize, an operator and Quantize into an integer operator or a table.
Replacement FuseQuantized(Rewriter& r, const Node& node);

// Joins ONNX's DynamicQuantizeLinear, integer product and rescaling into one operator.
Replacement FuseDynamicQuantization(Rewriter& r, const Node& node);

// Makes floats of the quantised constants that no integer operator took.
Replacement FoldDequantize(Rewriter& r, const Node& node);

// Finds layer normalisation, softmax, GELU and other activations in their spelled-out forms.
Replacement FuseFormulas(Rewriter& r, const Node& node);

// Joins the two products of attention with the scaling, mask and softmax between them.
Replacement FuseAttention(Rewriter& r, const Node& node);

// Folds padding, per-channel arithmetic and clamps into the products beside them.
Replacement FuseIntoProducts(Rewriter& r, const Node& node);

}  // namespace tenon
