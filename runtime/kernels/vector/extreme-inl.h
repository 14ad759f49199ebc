// The index of each line's largest or smallest element. Elements become integer keys of which the
// largest wins, so one loop serves both directions and every type.
#pragma once

#include "runtime/kernels/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::HWY_NAMESPACE {

inline constexpr int32_t kLowestKey = std::numeric_limits<int32_t>::min();

// `flip` is all ones to reverse the order. NaN wins either way.
template <typename T>
HWY_INLINE I32 LoadKeys(const T* x, I32 flip) {
  if constexpr (std::is_same_v<T, float>) {
    const F32 v = Load(x) + Splat(0);  // Makes the two zeros one.
    const I32 highest = hn::Set(kI32, ~kLowestKey);
    const I32 keys = BitsOf(v) ^ (hn::BroadcastSignBit(BitsOf(v)) & highest) ^ flip;
    return hn::IfThenElse(hn::RebindMask(kI32, hn::IsNaN(v)), highest, keys);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return hn::Min(LoadAsIntegers(reinterpret_cast<const uint8_t*>(x)), hn::Set(kI32, 1)) ^ flip;
  } else {
    return LoadAsIntegers(x) ^ flip;
  }
}

template <typename T>
void FindExtremesOf(const void* data, int32_t* indices, const Lines lines, const Extreme extreme) {
  const T* const x = static_cast<const T*>(data);
  const I32 flip = hn::Set(kI32, extreme.largest ? 0 : -1);
  const I32 ties = hn::Set(kI32, extreme.last_of_ties ? -1 : 0);
  const auto replaces = [=](I32 keys, I32 best) TENON_LANES {
    return hn::Or(keys > best, hn::And(keys == best, hn::MaskFromVec(ties)));
  };
  if (lines.step != 1) {
    return Generate<false>(kI32, indices, lines.count, [=](int64_t column) TENON_LANES {
      I32 best = LoadKeys(x + column, flip);
      I32 where = hn::Zero(kI32);
      for (int32_t i = 1; i < lines.size; ++i) {
        const I32 keys = LoadKeys(x + i * lines.step + column, flip);
        where = hn::IfThenElse(replaces(keys, best), hn::Set(kI32, i), where);
        best = hn::Max(best, keys);
      }
      return where;
    });
  }
  const I32 size = hn::Set(kI32, static_cast<int32_t>(lines.size));
  const I32 lowest = hn::Set(kI32, kLowestKey);
  for (int64_t line = 0; line < lines.count; ++line) {
    I32 best = lowest;
    I32 index = hn::Iota(kI32, 0);
    I32 where = index;
    for (int64_t i = 0; i < lines.size; i += kLanes, index += hn::Set(kI32, kLanes)) {
      const I32 keys = LoadKeys(x + line * lines.size + i, flip);
      const auto taken = hn::And(replaces(keys, best), index < size);
      where = hn::IfThenElse(taken, index, where);
      best = hn::IfThenElse(taken, keys, best);
    }
    const auto wins = hn::And(best == hn::MaxOfLanes(kI32, best), where < size);
    const I32 ranks = hn::IfThenElse(wins, where ^ hn::Not(ties), lowest);
    indices[line] = hn::GetLane(hn::MaxOfLanes(kI32, ranks) ^ hn::Not(ties));
  }
}

// For rows of at most 256 bytes, a 16-bit key holds both an element and its index.
inline void FindExtremesOfShortRows(const uint8_t* x, int32_t* indices, const Lines lines,
                                    const Extreme extreme) {
  const int flip = (extreme.type == DataType::kInt8 ? 0 : 0x80) ^ (extreme.largest ? 0 : 0xFF);
  const int rank_flip = extreme.last_of_ties ? 0 : 0xFF;
  const I16 pattern = hn::Set(kI16, static_cast<int16_t>(flip << 8 | rank_flip));
  const int64_t last = (lines.size - 1) / kShortLanes * kShortLanes;
  const auto last_lanes = hn::FirstN(kI16, lines.size - last);
  const I16 last_index = hn::Iota(kI16, static_cast<int16_t>(last));
  const I16 first_index = hn::Iota(kI16, 0);
  const auto keys = [=](const uint8_t* at, I16 index) TENON_LANES {
    return hn::ShiftLeft<8>(LoadAsShorts(at)) ^ (index ^ pattern);
  };
  for (int64_t line = 0; line < lines.count; ++line, x += lines.size) {
    I16 best = hn::IfThenElse(last_lanes, keys(x + last, last_index), hn::Set(kI16, -0x8000));
    I16 index = first_index;
    for (int64_t i = 0; i < last; i += kShortLanes, index += hn::Set(kI16, kShortLanes)) {
      best = hn::Max(best, keys(x + i, index));
    }
    indices[line] = (LargestLane(best) & 0xFF) ^ rank_flip;
  }
}

inline void FindExtremes(const void* x, int32_t* indices, const Lines& lines,
                         const Extreme& extreme) {
  using enum DataType;
  if ((extreme.type == kInt8 || extreme.type == kUint8) && lines.step == 1 && lines.size <= 256) {
    return FindExtremesOfShortRows(static_cast<const uint8_t*>(x), indices, lines, extreme);
  }
  // clang-format off
  switch (extreme.type) {
    case kBool: return FindExtremesOf<Bool>(x, indices, lines, extreme);
    case kInt8: return FindExtremesOf<int8_t>(x, indices, lines, extreme);
    case kUint8: return FindExtremesOf<uint8_t>(x, indices, lines, extreme);
    case kInt16: return FindExtremesOf<int16_t>(x, indices, lines, extreme);
    case kInt32: return FindExtremesOf<int32_t>(x, indices, lines, extreme);
    default: return FindExtremesOf<float>(x, indices, lines, extreme);
  }
  // clang-format on
}

}  // namespace tenon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
