#pragma once

#include "runtime/import/tflite/lowering.h"
#include "runtime/ops/window.h"

namespace tenon::tflite {

// The padding and the two strides of a convolution's or a pool's options.
template <typename Options>
Window WindowOf(Lowering& n, const Options& options) {
  const schema::Padding padding = options.padding();
  if (padding != schema::Padding::SAME && padding != schema::Padding::VALID) {
    n.Fail(Unsupported("padding number ", static_cast<int>(padding), " is not supported"));
  }
  return {.strides = {options.stride_h(), options.stride_w()},
          .auto_pad = padding == schema::Padding::SAME ? AutoPad::kSameUpper : AutoPad::kExplicit};
}

}  // namespace tenon::tflite
