// All that a filter keeps for each output channel besides its weights.
//
// For integers, sum((x - zx)(w - zw)) = sum(x w) - zw sum(x) - zx sum(w - zw). Where the tiles'
// weights are w - zw, the middle term is not needed. In the common case of int8 codes in and out,
// the last term and the bias are where the sums start, and tiles store codes themselves: they are
// "fused". Otherwise tiles store their sums, and TileSet::finish does the rest.
#pragma once

#include "runtime/kernels/filter.h"
#include "runtime/kernels/tiles.h"

namespace tenon {

int32_t WeightZero(const FilterFormat& format, const FilterWeights& weights, int64_t channel);

// The greatest depth at which no result can overflow 32 bits.
int64_t SafeDepth(const FilterFormat& format);

class ChannelTerms {
 public:
  struct Summary {
    bool fused;
    bool needs_row_sums;
    CodeRange codes;
  };

  // `format` must outlive it. `centred` says that the tiles' weights are w - zw, and
  // `input_shift` is what they add to x.
  ChannelTerms(const FilterFormat& format, const TileSet& tiles, int64_t channels, int64_t depth,
               bool centred, int input_shift);

  int64_t bytes() const;
  // For the channels from `first` on.
  void Pack(const FilterWeights& weights, int64_t first, std::byte* packed) const;

  // Only for integers.
  static const Summary& summary(const std::byte* packed) {
    return *reinterpret_cast<const Summary*>(packed);
  }
  bool StoresOutput(const std::byte* packed) const {
    return format_.is_float() || summary(packed).fused;
  }

  // For a tile whose first column is `channel`. It stores sums unless StoresOutput.
  TileOutput Output(const std::byte* packed, int64_t channel, std::byte* data,
                    int64_t stride) const;
  // All but what concerns the rows.
  FinishArgs Finish(const std::byte* packed, int64_t channel, std::byte* data,
                    int64_t stride) const;

 private:
  enum List : uint8_t {
    kOffsets,
    kMultipliers,
    kIntercepts,
    kSums,
    kZeros,
    kScales,
    kBias,
    kListCount
  };

  int64_t Place(List list, int64_t channel) const;
  template <typename T>
  T* At(std::byte* packed, List list) const {
    return reinterpret_cast<T*>(packed + Place(list, 0));
  }
  int64_t Norm(const FilterWeights& weights, int64_t channel) const;
  bool FuseEasily(const FilterWeights& weights, int64_t first, std::byte* packed,
                  bool& is_wide) const;
  bool Fuse(const FilterWeights& weights, int64_t first, std::byte* packed) const;

  const FilterFormat& format_;
  bool fixed_point_;
  int64_t channels_;
  int64_t depth_;
  bool centred_;
  int input_shift_;
};

}  // namespace tenon
