// The vector operations that every Arm level shares. It expects <arm_neon.h> and tiles.h.
#pragma once

#include "runtime/kernels/generic/output-inl.h"

namespace tenon {
namespace {

struct Neon : FourLanes {
  static TENON_INLINE Floats Fma(Floats sum, Floats a, Floats b) { return vfmaq_f32(sum, a, b); }
  static TENON_INLINE Floats Least(Floats x, Floats bound) { return vminnmq_f32(x, bound); }
  static TENON_INLINE Floats Greatest(Floats x, Floats bound) { return vmaxnmq_f32(x, bound); }
  static TENON_INLINE Floats Clamp(Floats x, Floats low, Floats high) {
    return vminq_f32(vmaxq_f32(x, low), high);
  }
  static TENON_INLINE Words Round(Floats x) { return As<Words>(vcvtnq_s32_f32(x)); }

  // The factor is not normalised, so no shift follows. Its rounding moves the result by at most
  // |sum| / 2^32 of a step.
  static TENON_INLINE Words Scale(Words sums, Words factors) {
    return As<Words>(vqrdmulhq_s32(As<int32x4_t>(sums), As<int32x4_t>(factors)));
  }

  static constexpr bool kHasEasyNarrower = true;
  static TENON_INLINE int16x8_t LowShorts(Words a, Words b) {
    return vuzp1q_s16(As<int16x8_t>(a), As<int16x8_t>(b));
  }
  static TENON_INLINE Words NarrowEasily(Words a, Words b, Words c, Words d) {
    return As<Words>(vqmovn_high_s16(vqmovn_s16(LowShorts(a, b)), LowShorts(c, d)));
  }

  struct Narrower {
    TENON_INLINE explicit Narrower(const CodeRange& range)
        : zero(vld1q_dup_s16(&range.zero_point)),
          low(vld1q_dup_s8(&range.low)),
          high(vld1q_dup_s8(&range.high)) {}

    TENON_INLINE int16x8_t Shorts(Words a, Words b) const {
      return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(As<int32x4_t>(a)), As<int32x4_t>(b)), zero);
    }
    TENON_INLINE Words operator()(Words a, Words b, Words c, Words d) const {
      const int8x16_t codes = vqmovn_high_s16(vqmovn_s16(Shorts(a, b)), Shorts(c, d));
      return As<Words>(vminq_s8(vmaxq_s8(codes, low), high));
    }

    int16x8_t zero;
    int8x16_t low, high;
  };

  static TENON_INLINE Floats Totals(Floats a, Floats b, Floats c, Floats d) {
    return vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d));
  }
  static TENON_INLINE Words Totals(Words a, Words b, Words c, Words d) {
    return vpaddq_u32(vpaddq_u32(a, b), vpaddq_u32(c, d));
  }

  static TENON_INLINE void Widen(Bytes16 bytes, std::byte* to) {
    Store(vmovl_s8(vget_low_s8(bytes)), to);
    Store(vmovl_high_s8(bytes), to + 16);
  }
};

// Multiplies are in assembly: with intrinsics, GCC moves sums between registers and spills them.
template <typename V, int Group>
struct NeonLanes : PlainLanes<Neon, V, Group> {
  static constexpr bool kByLane = true;
  static TENON_INLINE V Broadcast(const void* from) {
    V lanes;
    asm("ld1r {%0.4s}, %1" : "=w"(lanes) : "Q"(*static_cast<const std::byte(*)[4]>(from)));
    return lanes;
  }
  // Into lane 0. Unlike a broadcast, it takes no vector pipe.
  static TENON_INLINE V LoadLane(const std::byte* from) {
    V lanes;
    asm("ldr %s0, %1" : "=w"(lanes) : "m"(*reinterpret_cast<const Lane*>(from)));
    return lanes;
  }

 private:
  using Lane __attribute__((may_alias, aligned(1))) = float;
};

// Gives each row the same vectors: by loading them, but for `Copies` of the rows.
template <int Copies = 0, typename V, int Rows, int Vectors>
TENON_INLINE void LoadRows(V (&rows)[Rows][Vectors], const std::byte* from) {
  TENON_UNROLL for (int r = 0; r < Rows; ++r) {
    if (r == 0 || r > Copies) from = Afresh(from);
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) rows[r][v] = Load<V>(from + v * sizeof(V));
  }
}

}  // namespace
}  // namespace tenon
