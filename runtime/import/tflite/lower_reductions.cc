// Operators that work along axes: reductions, scans, rankings and normalisations.
#include "runtime/import/tflite/operators.h"
#include "runtime/ops/arg_reduce.h"
#include "runtime/ops/cumsum.h"
#include "runtime/ops/local_response_norm.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/top_k.h"

namespace tenon::tflite {

void LowerReduce(Lowering& n, ReduceKind kind) {
  n.Write(
      n.Add(Reduce{kind, n.options<schema::ReducerOptions>().keep_dims()}, {n.Real(0), n.List(1)}));
}

void LowerArgReduce(Lowering& n, bool largest) {
  n.Write(n.Add(
      ArgReduce{.largest = largest, .axis = n.ConstantAxis(1), .index_type = n.output().info.type},
      {n.Real(0)}));
}

void LowerCumSum(Lowering& n) {
  const auto& options = n.options<schema::CumsumOptions>();
  n.Write(n.Add(CumSum{options.exclusive(), options.reverse()}, {n.Real(0), n.List(1)}));
}

void LowerTopK(Lowering& n) {
  const ValueIds best =
      n.builder().Add(TopK{.index_type = n.output(1).info.type}, {n.Movable(0), n.List(1)}, 2);
  n.WriteMoved(best[0], 0);
  n.Write(best[1], 1);
}

void LowerSoftmax(Lowering& n) {
  n.Write(n.Add(Softmax{.beta = n.options<schema::SoftmaxOptions>().beta()}, {n.Real(0)}));
}

void LowerLogSoftmax(Lowering& n) { n.Write(n.Add(Softmax{.logarithm = true}, {n.Real(0)})); }

void LowerL2Normalization(Lowering& n) {
  constexpr double kLeastNorm = 1e-6;
  if (n.options<schema::L2NormOptions>().activation() != schema::Activation::NONE) {
    return n.Fail(Unsupported("a fused activation is not supported"));
  }
  const ValueId x = n.Real(0);
  const ValueId squares = n.Add(Reduce{ReduceKind::kSum, /*keep_dims=*/true},
                                {n.Combine(BinaryKind::kMul, x, x), n.Integers({-1})});
  const ValueId norm = n.Add(Unary{UnaryKind::kClip, kLeastNorm, Clamp{}.high},
                             {n.Add(Unary{UnaryKind::kSqrt}, {squares})});
  n.Write(n.Combine(BinaryKind::kDiv, x, norm));
}

void LowerLocalResponseNorm(Lowering& n) {
  const auto& options = n.options<schema::LocalResponseNormOptions>();
  n.Write(n.Add(LocalResponseNorm{options.radius(), options.radius(), options.bias(),
                                  options.alpha(), options.beta()},
                {n.Real(0)}));
}

}  // namespace tenon::tflite
