// TileSet::finish, which turns stored integer sums into any output.
#pragma once

#include "runtime/kernels/generic/vectors-inl.h"

namespace tenon {
namespace {

template <typename Simd, typename Output, bool PerRow>
void FinishAs(const FinishArgs& shared) {
  using Floats = typename Simd::Floats;
  using Ints = typename Simd::Ints;
  using Words = typename Simd::Words;
  const FinishArgs args = shared;
  const auto low = Splat<Floats>(args.output.low - args.output.codes.zero_point);
  const auto high = Splat<Floats>(args.output.high - args.output.codes.zero_point);
  const typename Simd::Narrower narrow(args.output.codes);
  for (int64_t column = 0; column < args.columns; column += kLanesOf<Words>) {
    const int64_t count = args.columns - column;
    const auto weight_sums = Load<Words>(args.weight_sums + column);
    const auto weight_zeros = Load<Words>(args.weight_zeros + column);
    const auto scales = Load<Floats>(args.scales + column);
    const auto bias = Load<Floats>(args.bias + column);
    DynamicScale input = args.inputs[0];
    const std::byte* from = args.sums + column * kLaneBytes;
    std::byte* to = args.output.data + column * sizeof(Output);
    for (int64_t row = 0; row < args.rows;
         ++row, from += args.sums_stride, to += args.output.stride) {
      if constexpr (PerRow) input = args.inputs[row];
      Words sums = Load<Words>(from) - weight_sums * static_cast<uint32_t>(input.zero_point);
      if (args.row_sums != nullptr) sums -= weight_zeros * LoadSplat<Words>(args.row_sums + row);
      if constexpr (std::is_same_v<Output, int32_t>) {
        Simd::StoreFirst(sums, count, to);
        continue;
      }
      Floats real =
          args.is_real ? Load<Floats>(from) : __builtin_convertvector(As<Ints>(sums), Floats);
      real = Simd::Fma(bias, real, scales * input.scale);
      if (std::is_same_v<Output, float> && args.output.addend != nullptr) {
        real += Load<Floats>(args.output.addend + (to - args.output.data));
      }
      real = Simd::Clamp(real, low, high);
      if constexpr (std::is_same_v<Output, float>) {
        Simd::StoreFirst(real, count, to);
      } else if constexpr (std::is_same_v<Output, int16_t>) {
        const Words codes = Simd::Round(real) + static_cast<uint32_t>(args.output.codes.zero_point);
        Simd::StoreFirst(__builtin_convertvector(codes, typename Simd::HalfShorts), count, to);
      } else {
        const Words codes = Simd::Round(real);
        const auto bytes = As<typename Simd::Bytes>(narrow(codes, codes, codes, codes));
        Simd::StoreFirst(Load<typename Simd::QuarterBytes>(&bytes), count, to);
      }
    }
  }
}

// The usual case of dynamic quantisation: whole vectors of floats, from one input scale and
// weights with no zero point.
template <typename Simd, bool Adds>
void FinishPlainly(const FinishArgs& shared) {
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  const FinishArgs args = shared;
  const DynamicScale input = args.inputs[0];
  for (int64_t column = 0; column < args.columns; column += kLanesOf<Words>) {
    const Words centre =
        Load<Words>(args.weight_sums + column) * static_cast<uint32_t>(input.zero_point);
    const Floats scales = Load<Floats>(args.scales + column) * input.scale;
    const std::byte* from = args.sums + column * kLaneBytes;
    int64_t to = column * kLaneBytes;
    _Pragma("GCC unroll 4") for (int64_t row = 0; row < args.rows; ++row) {
      const auto sums = As<typename Simd::Ints>(Load<Words>(from) - centre);
      Floats real = Simd::Fma(Load<Floats>(args.bias + column),
                              __builtin_convertvector(sums, Floats), scales);
      if constexpr (Adds) real += Load<Floats>(args.output.addend + to);
      Store(real, args.output.data + to);
      from += args.sums_stride;
      to += args.output.stride;
    }
  }
}

template <typename Simd>
void Finish(const FinishArgs& args) {
  if (args.type == DataType::kFloat32 && !args.scale_per_row && !args.is_real &&
      args.row_sums == nullptr && args.columns % kLanesOf<typename Simd::Words> == 0 &&
      args.output.low == -__builtin_inff() && args.output.high == __builtin_inff()) {
    return args.output.addend == nullptr ? FinishPlainly<Simd, false>(args)
                                         : FinishPlainly<Simd, true>(args);
  }
  if (args.type == DataType::kInt8) return FinishAs<Simd, int8_t, false>(args);
  if (args.type == DataType::kInt16) return FinishAs<Simd, int16_t, false>(args);
  if (args.type == DataType::kInt32) {
    return args.scale_per_row ? FinishAs<Simd, int32_t, true>(args)
                              : FinishAs<Simd, int32_t, false>(args);
  }
  return args.scale_per_row ? FinishAs<Simd, float, true>(args)
                            : FinishAs<Simd, float, false>(args);
}

}  // namespace
}  // namespace tenon
