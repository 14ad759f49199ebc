// The table of ONNX operators. Each file in lower/ holds one family's lowerings and lines.
#pragma once

#include <map>
#include <string>

#include "runtime/import/onnx/node_context.h"

namespace tenon::onnx {

// Gives the node's outputs. Those at the end that it does not want may be left out.
using Lowering = ValueIds (*)(NodeContext& n);
// By NodeDef::QualifiedOp.
using OperatorTable = std::map<std::string, Lowering>;

OperatorTable AttentionOperators();
OperatorTable ControlFlowOperators();
OperatorTable EinsumOperators();
OperatorTable ElementwiseOperators();
OperatorTable IndexingOperators();
OperatorTable NormalizationOperators();
OperatorTable PoolingOperators();
OperatorTable ProductOperators();
OperatorTable QuantizedOperators();
OperatorTable RecurrentOperators();
OperatorTable ReductionOperators();
OperatorTable SamplingOperators();
OperatorTable ShapeOperators();

const OperatorTable& AllOperators();

// The version of its domain that `node` is written in, if the table's lowerings hold for it.
absl::StatusOr<int64_t> CheckOpset(const NodeDef& node, const Opsets& opsets);

// Whether an operator that is not in the table is one that another engine's optimiser writes.
bool IsPrivateToAnEngine(const NodeDef& node);

}  // namespace tenon::onnx
