// Parts of lowerings that an operator's float and quantised forms share.
#pragma once

#include "runtime/import/onnx/node_context.h"
#include "runtime/ops/conv.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/window.h"

namespace tenon::onnx {

// From auto_pad, pads, strides and dilations.
Window ReadWindow(NodeContext& n);

// Reads a convolution's attributes, and gives the rank of its operands.
int ReadConv(NodeContext& n, ValueId x, ValueId weights, Conv& conv);

// The product plus c, which may be absent, and becomes its bias where it can.
ValueId MatMulPlus(NodeContext& n, const MatMul& product, ValueId a, ValueId b, ValueId c);

// Reads the node's attributes.
ValueId AveragePoolOf(NodeContext& n, ValueId x, bool channels_last = false);

// With the meaning that `axis` has in that opset.
ValueId SoftmaxOf(NodeContext& n, ValueId x, int64_t axis, int64_t opset, bool logarithm = false);

}  // namespace tenon::onnx
