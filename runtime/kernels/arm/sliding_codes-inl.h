// The 3 x 3 depthwise tile on sdot. It slides along the rows with the weights of eight channels in
// registers, and interleaves each column of inputs as it comes to it. At a stride of 1 a lane holds
// four input rows, and so serves two rows of outputs.
#pragma once

#include "runtime/kernels/arm/neon-inl.h"

namespace tenon {
namespace {

// `Offset` takes a weight zero point off, and `Clamps` is CodeRange::clamps.
template <typename Lanes, int Stride, bool Offset, bool Clamps>
class CodeSlider {
 public:
  TENON_INLINE CodeSlider(const SlidingTileArgs& args, const std::byte* weights, int64_t channel)
      : low_(Splat<Floats4>(kEasyZero + args.output.codes.low)),
        high_(Splat<Floats4>(kEasyZero + args.output.codes.high)),
        padding_(LoadSplat<Words4>(&args.padding)),
        offsets_(args.output.offsets + channel * kLaneBytes),
        intercepts_(args.output.intercepts + channel * kLaneBytes),
        channel_(channel) {
    TENON_UNROLL for (int v = 0; v < 2; ++v) {
      multipliers_[v] = Load<Floats4>(args.output.multipliers + (channel + 4 * v) * kLaneBytes);
      TENON_UNROLL for (int tap = 0; tap < 3; ++tap) {
        weights_[0][tap][v] = Load<Words4>(weights + (2 * tap + v) * sizeof(Words4));
        weights_[1][tap][v] = weights_[0][tap][v] << 8;
      }
    }
    if constexpr (Offset) {
      zeros_[0] = Load<Words4>(weights + sizeof(weights_[0]));
      zeros_[1] = zeros_[0] << 8;
    }
  }

  template <int Rows>
  TENON_INLINE void Slide(const SlidingTileArgs& args, const std::byte* const* inputs,
                          std::byte* output) const {
    const std::byte* rows[Rows + 2];
    TENON_UNROLL for (int r = 0; r < Rows + 2; ++r) rows[r] = inputs[r];
    std::byte* const outputs[2] = {output, output + args.row_stride};
    const int64_t step = args.channels;
    const int64_t end = channel_ + (args.pixels - args.pads_right) * step;
    int64_t from = channel_;
    int64_t to = channel_;
    const auto next = [&]() __attribute__((always_inline)) {
      const Column column = Read(rows, from);
      from += step;
      return column;
    };
    // The columns change places from one pixel to the next, so that none is copied.
    const auto pixel = [&](const Column& a, Column& b, Column& c) __attribute__((always_inline)) {
      if (to == end) {
        if (!args.pads_right) return false;
        if constexpr (Stride == 2) b = next();
        Write<Rows>(a, b, {padding_, padding_}, outputs, to);
        return false;
      }
      if constexpr (Stride == 2) b = next();
      c = next();
      Write<Rows>(a, b, c, outputs, to);
      to += step;
      return true;
    };
    Column a = args.pads_left ? Column{padding_, padding_} : next();
    Column b;
    Column c;
    if constexpr (Stride == 1) {
      for (b = next(); pixel(a, b, c) && pixel(b, c, a) && pixel(c, a, b);) continue;
    } else {
      while (pixel(a, b, c) && pixel(c, b, a)) continue;
    }
  }

 private:
  using Column = std::array<Words4, 2>;

  // These two are in assembly, since GCC copies a vector when it is cast.
  template <int Half>
  static TENON_INLINE Words4 Zip(int16x8_t a, int16x8_t b) {
    Words4 zipped;
    asm("zip%3 %0.8h, %1.8h, %2.8h" : "=w"(zipped) : "w"(a), "w"(b), "i"(Half));
    return zipped;
  }
  static TENON_INLINE Words4 Scale(Words4 intercepts, Words4 sums, Floats4 multipliers) {
    asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(intercepts) : "w"(sums), "w"(multipliers));
    return intercepts;
  }

  template <int Count>
  static TENON_INLINE Column Read(const std::byte* const (&rows)[Count], int64_t at) {
    const auto load = [&](int r) __attribute__((always_inline)) {
      return As<int8x16_t>(Load<Words4>(rows[r] + at));
    };
    const auto upper = As<int16x8_t>(vzip1q_s8(load(0), load(1)));
    const auto lower = As<int16x8_t>(vzip1q_s8(load(2), load(Count - 1)));
    return {Zip<1>(upper, lower), Zip<2>(upper, lower)};
  }

  template <int Rows>
  TENON_INLINE void Write(const Column& a, const Column& b, const Column& c,
                          std::byte* const (&outputs)[2], int64_t at) const {
    const Column columns[3] = {a, b, c};
    Words4 sums[Rows][2];
    Words4 codes[Rows][2];
    LoadRows(sums, offsets_);
    TENON_UNROLL for (int tap = 0; tap < 3; ++tap) {
      TENON_UNROLL for (int r = 0; r < Rows; ++r) {
        TENON_UNROLL for (int v = 0; v < 2; ++v) {
          sums[r][v] = Lanes::MulAdd(sums[r][v], columns[tap][v], weights_[r][tap][v]);
          if constexpr (Offset) sums[r][v] = Lanes::MulAdd(sums[r][v], columns[tap][v], zeros_[r]);
        }
      }
    }
    LoadRows(codes, intercepts_);
    TENON_UNROLL for (int r = 0; r < Rows; ++r) {
      TENON_UNROLL for (int v = 0; v < 2; ++v) {
        codes[r][v] = Scale(codes[r][v], sums[r][v], multipliers_[v]);
        if constexpr (Clamps)
          codes[r][v] = As<Words4>(Lanes::Clamp(As<Floats4>(codes[r][v]), low_, high_));
      }
      Store(vqmovn_s16(Lanes::LowShorts(codes[r][0], codes[r][1])), outputs[r] + at);
    }
  }

  Floats4 low_;
  Floats4 high_;
  Words4 weights_[2][3][2];  // For the upper and the lower row of outputs.
  Words4 zeros_[2];
  Floats4 multipliers_[2];
  Words4 padding_;
  const std::byte* offsets_;
  const std::byte* intercepts_;
  int64_t channel_;
};

// For one block of channels.
template <typename Lanes, int Stride, bool Offset, bool Clamps>
TENON_INLINE void SlideBlock(const SlidingTileArgs& args, const std::byte* weights,
                             int64_t channel) {
  const CodeSlider<Lanes, Stride, Offset, Clamps> slider(args, weights, channel);
  const std::byte* const* rows = args.rows;
  std::byte* output = args.output.data;
  int64_t left = args.height;
  for (; Stride == 1 && left > 1; left -= 2, rows += 2, output += 2 * args.row_stride) {
    slider.template Slide<2>(args, rows, output);
  }
  for (; left > 0; --left, rows += Stride, output += args.row_stride) {
    slider.template Slide<1>(args, rows, output);
  }
}

template <typename Lanes, int Stride, bool Clamps>
#ifndef __clang__
// Merging its expressions would have GCC copy five vectors for each pixel.
__attribute__((optimize("no-tree-ter")))
#endif
void DepthwiseSlidingCodes(const SlidingTileArgs& shared) {
  constexpr int64_t kLayerBytes = int64_t{3} * 8 * kLaneBytes;
  const SlidingTileArgs args = shared;
  const int64_t block_bytes = (args.has_weight_zero ? 2 : 1) * kLayerBytes;
  const std::byte* weights = args.weights;
  for (int64_t channel = 0; channel < args.channels; channel += 8, weights += block_bytes) {
    if (channel + 8 > args.channels) weights += block_bytes;
    const int64_t first = std::min(channel, args.channels - 8);
    if (args.has_weight_zero && Load<uint32_t>(weights + kLayerBytes) != 0) {
      SlideBlock<Lanes, Stride, true, Clamps>(args, weights, first);
    } else {
      SlideBlock<Lanes, Stride, false, Clamps>(args, weights, first);
    }
  }
}

template <typename Lanes, int Stride>
void SlideCodes(const SlidingTileArgs& args) {
  args.output.codes.clamps ? DepthwiseSlidingCodes<Lanes, Stride, true>(args)
                           : DepthwiseSlidingCodes<Lanes, Stride, false>(args);
}

}  // namespace
}  // namespace tenon
