// The 3 x 3 depthwise tile for floats. It slides along two rows of outputs with the weights of four
// channels in registers, and adds each column of inputs to all the sums that it reaches.
#pragma once

#include "runtime/kernels/arm/panel-inl.h"

namespace tenon {
namespace {

template <typename Lanes, int Stride, Ending End, int Rows>
class FloatSlider {
 public:
  TENON_INLINE FloatSlider(const SlidingTileArgs& args, int64_t channel)
      : low_(Splat<Floats4>(args.output.low)),
        high_(Splat<Floats4>(args.output.high)),
        first_(channel * kLaneBytes),
        bias_(args.output.offsets + first_) {
    const std::byte* const weights =
        args.weights + (channel / 8 * 9 * 8 + channel % 8) * kLaneBytes;
    TENON_UNROLL for (int tap = 0; tap < 9; ++tap) {
      weights_[tap] = Load<Floats4>(weights + tap * 8 * kLaneBytes);
    }
  }

  TENON_INLINE void Slide(const SlidingTileArgs& args, const std::byte* const* inputs,
                          std::byte* output) const {
    const std::byte* rows[kInputRows];
    TENON_UNROLL for (int r = 0; r < kInputRows; ++r) rows[r] = inputs[r];
    std::byte* const outputs[2] = {output, output + args.row_stride};
    const int64_t step = args.channels * kLaneBytes;
    const int64_t end = first_ + (args.pixels - args.pads_right) * step;
    int64_t from = first_;
    int64_t to = first_;
    const auto next = [&]() __attribute__((always_inline)) {
      Column column;
      TENON_UNROLL for (int r = 0; r < kInputRows; ++r) column[r] = Load<Floats4>(rows[r] + from);
      from += step;
      return column;
    };
    // Ends the first pixel's sums, and starts the last's. They change places, so none is copied.
    const auto pixel = [&](Sums& first, Sums& middle, Sums& last) __attribute__((always_inline)) {
      if (to == end) {
        if (!args.pads_right) return false;
        if constexpr (Stride == 2) Add<1>(first, next());
        Write(first, outputs, to);
        return false;
      }
      if constexpr (Stride == 2) Add<1>(first, next());
      const Column column = next();
      Start(last);
      Add<2>(first, column);
      if constexpr (Stride == 1) Add<1>(middle, column);
      Add<0>(last, column);
      Write(first, outputs, to);
      to += step;
      return true;
    };
    Sums a;
    Sums b;
    Sums c;
    Start(a);
    if (!args.pads_left) Add<0>(a, next());
    if constexpr (Stride == 1) {
      const Column column = next();
      Start(b);
      Add<1>(a, column);
      Add<0>(b, column);
      while (pixel(a, b, c) && pixel(b, c, a) && pixel(c, a, b)) continue;
    } else {
      while (pixel(a, c, b) && pixel(b, c, a)) continue;
    }
  }

 private:
  static constexpr int kInputRows = (Rows - 1) * Stride + 3;
  using Column = std::array<Floats4, kInputRows>;
  using Sums = Floats4[Rows][1];

  TENON_INLINE void Start(Sums& sums) const { LoadRows(sums, bias_); }

  template <int Tap>
  TENON_INLINE void Add(Sums& sums, const Column& column) const {
    TENON_UNROLL for (int y = 0; y < 3; ++y) {
      TENON_UNROLL for (int r = 0; r < Rows; ++r) {
        sums[r][0] = Lanes::MulAdd(sums[r][0], column[r * Stride + y], weights_[3 * y + Tap]);
      }
    }
  }

  TENON_INLINE void Write(const Sums& sums, std::byte* const (&outputs)[2], int64_t at) const {
    TENON_UNROLL for (int r = 0; r < Rows; ++r) {
      Floats4 sum = sums[r][0];
      if constexpr (End != Ending::kSums) sum = vmaxq_f32(sum, low_);
      if constexpr (End == Ending::kClamped) sum = vminq_f32(sum, high_);
      Store(sum, outputs[r] + at);
    }
  }

  Floats4 weights_[9];
  Floats4 low_;
  Floats4 high_;
  int64_t first_;
  const std::byte* bias_;
};

template <typename Lanes, int Stride, Ending End>
void DepthwiseSlidingFloats(const SlidingTileArgs& shared) {
  const SlidingTileArgs args = shared;
  for (int64_t channel = 0; channel < args.channels; channel += 4) {
    const FloatSlider<Lanes, Stride, End, 2> slider(args, channel);
    const std::byte* const* rows = args.rows;
    std::byte* output = args.output.data;
    int64_t left = args.height;
    for (; left > 1; left -= 2, rows += 2 * Stride, output += 2 * args.row_stride) {
      slider.Slide(args, rows, output);
    }
    if (left > 0) FloatSlider<Lanes, Stride, End, 1>(args, channel).Slide(args, rows, output);
  }
}

template <typename Lanes, int Stride>
void SlideFloats(const SlidingTileArgs& args) {
  const Ending ending = FloatEnding(args.output);
  if (ending == Ending::kSums) return DepthwiseSlidingFloats<Lanes, Stride, Ending::kSums>(args);
  return ending == Ending::kClamped
             ? DepthwiseSlidingFloats<Lanes, Stride, Ending::kClamped>(args)
             : DepthwiseSlidingFloats<Lanes, Stride, Ending::kRectified>(args);
}

}  // namespace
}  // namespace tenon
