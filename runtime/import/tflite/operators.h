// The table of operators, and the functions that it names, by the file that holds them.
#pragma once

#include "runtime/import/tflite/lowering.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/unary.h"

namespace tenon::tflite {

// Null if Tenon lacks it.
const OperatorRule* FindOperator(const OperatorName& name);
// What the owner of a model can do about a custom operator that Tenon lacks.
absl::Status AdviceOnCustomOperator(absl::string_view name);

// lower_products.cc
void LowerBatchMatMul(Lowering& n);
void LowerConv2D(Lowering& n);
void LowerConv3D(Lowering& n);
void LowerDepthwiseConv2D(Lowering& n);
void LowerFullyConnected(Lowering& n);
void LowerTransposeConv(Lowering& n);

// lower_elementwise.cc
void LowerUnary(Lowering& n, Unary function);
void LowerBinary(Lowering& n, BinaryKind kind,
                 schema::Activation activation = schema::Activation::NONE);
void LowerAddN(Lowering& n);
void LowerCast(Lowering& n);
void LowerDequantize(Lowering& n);
void LowerGelu(Lowering& n);
void LowerLeakyRelu(Lowering& n);
void LowerQuantize(Lowering& n);
void LowerSelect(Lowering& n);
void LowerSelectV2(Lowering& n);
void LowerSquare(Lowering& n);

// lower_reductions.cc
void LowerReduce(Lowering& n, ReduceKind kind);
void LowerArgReduce(Lowering& n, bool largest);
void LowerCumSum(Lowering& n);
void LowerL2Normalization(Lowering& n);
void LowerLocalResponseNorm(Lowering& n);
void LowerLogSoftmax(Lowering& n);
void LowerSoftmax(Lowering& n);
void LowerTopK(Lowering& n);

// lower_images.cc
void LowerAveragePool(Lowering& n);
void LowerL2Pool(Lowering& n);
void LowerMaxPool(Lowering& n);
void LowerResizeBilinear(Lowering& n);
void LowerResizeNearest(Lowering& n);

// lower_shapes.cc
void LowerBroadcastTo(Lowering& n);
void LowerExpandDims(Lowering& n);
void LowerFill(Lowering& n);
void LowerRange(Lowering& n);
void LowerRank(Lowering& n);
void LowerReshape(Lowering& n);
void LowerShape(Lowering& n);
void LowerSqueeze(Lowering& n);
void LowerZerosLike(Lowering& n);

// lower_layout.cc
void LowerBatchToSpace(Lowering& n);
void LowerConcatenation(Lowering& n);
void LowerDepthToSpace(Lowering& n);
void LowerMirrorPad(Lowering& n);
void LowerPack(Lowering& n);
void LowerPad(Lowering& n);
void LowerSpaceToBatch(Lowering& n);
void LowerSpaceToDepth(Lowering& n);
void LowerSplit(Lowering& n);
void LowerSplitV(Lowering& n);
void LowerTile(Lowering& n);
void LowerTranspose(Lowering& n);
void LowerUnpack(Lowering& n);

// lower_indexing.cc
void LowerEmbeddingLookup(Lowering& n);
void LowerGather(Lowering& n);
void LowerGatherNd(Lowering& n);
void LowerOneHot(Lowering& n);
void LowerReverse(Lowering& n);
void LowerSlice(Lowering& n);
void LowerStridedSlice(Lowering& n);
void LowerWhere(Lowering& n);

// lower_control_flow.cc
void LowerComposite(Lowering& n);
void LowerIf(Lowering& n);
void LowerWhile(Lowering& n);

// lower_lstm.cc
void LowerSequenceLstm(Lowering& n);

// lower_detection.cc
void LowerDetectionPostProcess(Lowering& n);

}  // namespace tenon::tflite
