#pragma once

#include "runtime/graph/op.h"

namespace tenon {

// How a scale and a zero point, which have one shape, spread over a tensor: a single value over all
// of it, a vector along `axis`, or a tensor of the same rank over blocks along `axis`.
struct ScaleLayout {
  int64_t axis = 0;
  int64_t block_size = 0;  // 0 unless blocked.
};

// (x, scale, zero point?): x / scale rounded with ties to even, plus the zero point, saturated.
// NaN gives the zero point.
struct Quantize {
  DataType to = DataType::kInt8;
  ScaleLayout layout;
};
OpPtr MakeOp(Quantize attributes);

// (codes, scale, zero point?) gives the scale's type. Importers write every quantised operator as
// a float one between Dequantize and Quantize, and a pass joins the three into an integer operator.
struct Dequantize {
  ScaleLayout layout;
  // False keeps constant codes as they are, for that pass.
  bool fold = false;
};
OpPtr MakeOp(Dequantize attributes);

// ONNX's DynamicQuantizeLinear: float32 x gives uint8 codes, their scale and their zero point.
struct DynamicQuantize {};
OpPtr MakeOp(DynamicQuantize attributes);

// Turns uint8 codes into int8 ones that are 128 lower, or int8 into uint8 that are 128 higher.
struct FlipSign {};
OpPtr MakeOp(FlipSign attributes);

}  // namespace tenon
