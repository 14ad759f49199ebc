#include "runtime/kernels/dynamic_quantizer.h"

#include "runtime/base/arithmetic.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/tiles.h"

namespace tenon {

DynamicQuantizer::DynamicQuantizer(bool symmetric)
    : tiles_(&ActiveTiles()), symmetric_(symmetric) {}

void DynamicQuantizer::Quantize(const float* values, int64_t row_size,
                                std::span<DynamicScale> scales, int8_t* codes,
                                ThreadPool* pool) const {
  constexpr int64_t kPiece = 1024;
  const auto quantize = [&](int64_t row, ThreadPool* helpers) {
    const int64_t first = row * row_size;
    float low = 0;
    float high = 0;
    tiles_->extend_range(values + first, row_size, low, high);
    scales[row] = ChooseDynamicScale(low, high, symmetric_);
    ParallelFor(helpers, DivideRoundingUp(row_size, kPiece), kPiece / 2,
                [&](int64_t begin, int64_t end) {
                  const int64_t at = first + begin * kPiece;
                  tiles_->quantize(values + at, std::min(end * kPiece, row_size) - begin * kPiece,
                                   scales[row], codes + at);
                });
  };
  if (scales.size() == 1) return quantize(0, pool);
  ParallelFor(pool, std::ssize(scales), row_size + 50, [&](int64_t row, int64_t end) {
    for (; row < end; ++row) quantize(row, nullptr);
  });
}

}  // namespace tenon
