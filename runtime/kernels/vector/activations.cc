#include "runtime/kernels/vector/activations.h"

#include <algorithm>

#include "runtime/base/buffer.h"
#include "runtime/kernels/vector/loops.h"

namespace tenon {
namespace {

void MapUnpadded(UnaryKind kind, const float* x, float* y, int64_t n) {
  constexpr int64_t kPiece = kTailPadding / sizeof(float);
  const UnaryLoop loop = ActiveLoops().find_unary(kind);
  const int64_t whole = n - n % kPiece;
  loop(x, y, whole, 0, 0);
  if (whole == n) return;
  float rest[kPiece] = {};
  std::copy(x + whole, x + n, rest);
  loop(rest, y + whole, n - whole, 0, 0);
}

}  // namespace

void VectorSigmoid(const float* x, float* y, int64_t n) {
  MapUnpadded(UnaryKind::kSigmoid, x, y, n);
}

void VectorTanh(const float* x, float* y, int64_t n) { MapUnpadded(UnaryKind::kTanh, x, y, n); }

}  // namespace tenon
