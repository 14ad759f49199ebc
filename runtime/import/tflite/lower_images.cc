// Pooling and resizing.
#include "runtime/import/tflite/operators.h"
#include "runtime/import/tflite/windows.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/resize.h"

namespace tenon::tflite {
namespace {

ValueId Pooled(Lowering& n, PoolKind kind, ValueId x) {
  const auto& options = n.options<schema::Pool2DOptions>();
  return n.Add(Pool{kind, {options.filter_height(), options.filter_width()}, WindowOf(n, options)},
               {x});
}

void WritePooled(Lowering& n, ValueId pooled) {
  n.Write(n.Activated(pooled, n.options<schema::Pool2DOptions>().activation()));
}

template <typename Options>
void WriteResized(Lowering& n, ResizeMode mode, ResizeCoordinates half_pixel) {
  const auto& options = n.options<Options>();
  Resize resize = {.mode = mode,
                   .coordinates = ResizeCoordinates::kAsymmetric,
                   .rounding = ResizeRounding::kFloor,
                   .axes = {1, 2},
                   .multiplies_by_step = true};
  if (options.half_pixel_centers()) resize.coordinates = half_pixel;
  if (options.align_corners()) {
    if (options.half_pixel_centers()) {
      return n.Fail(Unsupported("align_corners with half_pixel_centers is not supported"));
    }
    resize.coordinates = ResizeCoordinates::kAlignCorners;
    resize.rounding = ResizeRounding::kPreferCeil;
  }
  n.WriteMoved(n.Add(resize, {n.Real(0), kNoValue, kNoValue, n.List(1)}), 0);
}

}  // namespace

void LowerAveragePool(Lowering& n) { WritePooled(n, Pooled(n, PoolKind::kAverage, n.Real(0))); }

void LowerMaxPool(Lowering& n) { WritePooled(n, Pooled(n, PoolKind::kMax, n.Real(0))); }

void LowerL2Pool(Lowering& n) {
  const ValueId x = n.Real(0);
  const ValueId mean_square = Pooled(n, PoolKind::kAverage, n.Combine(BinaryKind::kMul, x, x));
  WritePooled(n, n.Add(Unary{UnaryKind::kSqrt}, {mean_square}));
}

void LowerResizeBilinear(Lowering& n) {
  WriteResized<schema::ResizeBilinearOptions>(n, ResizeMode::kLinear,
                                              ResizeCoordinates::kHalfPixel);
}

void LowerResizeNearest(Lowering& n) {
  WriteResized<schema::ResizeNearestOptions>(n, ResizeMode::kNearest,
                                             ResizeCoordinates::kTfHalfPixelForNearest);
}

}  // namespace tenon::tflite
