#include "runtime/kernels/channel_terms.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/kernels/easy_scale.h"

namespace tenon {
namespace {

constexpr int64_t kMaxSum = std::numeric_limits<int32_t>::max();

template <typename List>
auto ForChannel(const List& list, int64_t channel) {
  return list[list.size() == 1 ? 0 : channel];
}

void SumWeights(const FilterWeights& weights, int64_t first, int64_t channels, int64_t depth,
                int32_t* __restrict sums) {
  const auto* values =
      reinterpret_cast<const int8_t*>(weights.values) + first * weights.channel_step;
  if (weights.depth_step == 1) {
    for (int64_t c = 0; c < channels; ++c, values += weights.channel_step) {
      sums[c] = std::accumulate(values, values + depth, 0);
    }
    return;
  }
  for (int64_t k = 0; k < depth; ++k, values += weights.depth_step) {
    for (int64_t c = 0; c < channels; ++c) sums[c] += values[c * weights.channel_step];
  }
}

}  // namespace

int32_t WeightZero(const FilterFormat& format, const FilterWeights& weights, int64_t channel) {
  return format.weight_zeros.empty() ? ForChannel(weights.zeros, channel)
                                     : ForChannel(format.weight_zeros, channel);
}

int64_t SafeDepth(const FilterFormat& format) {
  int64_t weight = format.weight_zeros.empty() ? 255 : 128;
  for (const int32_t zero : format.weight_zeros) {
    weight = std::max<int64_t>({weight, 127 - zero, 128 + zero});
  }
  const int64_t input =
      format.input == DataType::kInt8 ? 255 : 32768 + std::abs(format.input_scale.zero_point);
  return kMaxSum / (input * weight);
}

ChannelTerms::ChannelTerms(const FilterFormat& format, const TileSet& tiles, int64_t channels,
                           int64_t depth, bool centred, int input_shift)
    : format_(format),
      fixed_point_(tiles.fixed_point),
      channels_(channels),
      depth_(depth),
      centred_(centred),
      input_shift_(input_shift) {}

int64_t ChannelTerms::Place(List list, int64_t channel) const {
  return kAlignment + (list * RoundUp(channels_, kPanelWidth) + channel) * sizeof(float);
}

int64_t ChannelTerms::bytes() const {
  return Place(format_.is_float() ? kMultipliers : kListCount, 0);
}

void ChannelTerms::Pack(const FilterWeights& weights, int64_t first, std::byte* packed) const {
  std::memset(packed, 0, bytes());
  if (format_.is_float()) {
    if (weights.bias != nullptr) {
      std::copy_n(weights.bias + first, channels_, At<float>(packed, kOffsets));
    }
    return;
  }
  auto* const sums = At<int32_t>(packed, kSums);
  auto* const zeros = At<int32_t>(packed, kZeros);
  SumWeights(weights, first, channels_, depth_, sums);
  const float output_scale = format_.output_scale.scale;
  for (int64_t c = 0; c < channels_; ++c) {
    const int32_t zero = WeightZero(format_, weights, first + c);
    sums[c] -= static_cast<int32_t>(zero * depth_);
    zeros[c] = centred_ ? 0 : zero;
    At<float>(packed, kScales)[c] = ForChannel(format_.weight_scales, first + c) / output_scale;
    if (weights.bias != nullptr)
      At<float>(packed, kBias)[c] = weights.bias[first + c] / output_scale;
  }
  const bool alike = std::count(zeros, zeros + channels_, zeros[0]) == channels_;
  const bool may_fuse =
      alike && format_.input == DataType::kInt8 && format_.output == DataType::kInt8;
  bool is_wide = false;
  const bool easy = may_fuse && FuseEasily(weights, first, packed, is_wide);
  Summary summary = {.fused = easy || (may_fuse && Fuse(weights, first, packed)),
                     .needs_row_sums = !alike || zeros[0] != 0,
                     .codes = {static_cast<int16_t>(format_.output_scale.zero_point)}};
  if (summary.fused) {
    summary.codes.low = static_cast<int8_t>(format_.low);
    summary.codes.high = static_cast<int8_t>(format_.high);
    summary.codes.is_easy = easy;
    summary.codes.clamps = is_wide || format_.low > -128 || format_.high < 127;
  }
  // The sums wrap around, and come out right in the end.
  auto* const offsets = At<uint32_t>(packed, kOffsets);
  for (int64_t c = 0; c < channels_; ++c) {
    offsets[c] = (summary.fused ? offsets[c] : 0) - input_shift_ * static_cast<uint32_t>(sums[c]);
  }
  std::memcpy(packed, &summary, sizeof(summary));
}

// The sum of |w - zw|.
int64_t ChannelTerms::Norm(const FilterWeights& weights, int64_t channel) const {
  const int8_t* const values =
      reinterpret_cast<const int8_t*>(weights.values) + channel * weights.channel_step;
  const int32_t zero = WeightZero(format_, weights, channel);
  int32_t norm = 0;
  for (int64_t k = 0; k < depth_; ++k) norm += std::abs(values[k * weights.depth_step] - zero);
  return norm;
}

bool ChannelTerms::FuseEasily(const FilterWeights& weights, int64_t first, std::byte* packed,
                              bool& is_wide) const {
  // Deeper sums seldom fit, and their scaling is too small a share to be worth trying.
  if (!fixed_point_ || depth_ > 1200) return false;
  const DynamicScale& input = format_.input_scale;
  const DynamicScale& output = format_.output_scale;
  for (int64_t c = 0; c < channels_; ++c) {
    const double multiplier =
        double{input.scale} * ForChannel(format_.weight_scales, first + c) / output.scale;
    const double bias = weights.bias == nullptr ? 0 : weights.bias[first + c];
    const std::optional<EasyScale> easy = FindEasyScale(
        static_cast<float>(multiplier), 1.0 * input.zero_point * At<int32_t>(packed, kSums)[c],
        bias / output.scale + output.zero_point, 128 * Norm(weights, first + c));
    if (!easy) return false;
    is_wide |= easy->is_wide;
    At<uint32_t>(packed, kOffsets)[c] = easy->start;
    At<float>(packed, kMultipliers)[c] = easy->multiplier;
    At<float>(packed, kIntercepts)[c] = easy->intercept;
  }
  return true;
}

bool ChannelTerms::Fuse(const FilterWeights& weights, int64_t first, std::byte* packed) const {
  // In steps of the output. Quantised models' biases are whole numbers of a sum's unit.
  constexpr double kMaxBiasError = 1.0 / 256;
  for (int64_t c = 0; c < channels_; ++c) {
    const double unit =
        double{format_.input_scale.scale} * ForChannel(format_.weight_scales, first + c);
    const double multiplier = unit / format_.output_scale.scale;
    const double bias = weights.bias == nullptr ? 0 : weights.bias[first + c];
    const double exact = bias == 0 ? 0 : bias / unit;
    const double whole = std::nearbyint(exact);
    // Pruned channels have biases near the limit, but small weights.
    const double room = (kMaxSum - std::abs(whole)) / 255;
    const bool fits = std::abs(multiplier) < 0.999 &&
                      (room > 255.0 * static_cast<double>(depth_) ||
                       room > static_cast<double>(Norm(weights, first + c))) &&
                      std::abs((whole - exact) * multiplier) < kMaxBiasError;
    if (!fits) return false;
    At<int32_t>(packed, kOffsets)[c] =
        static_cast<int32_t>(static_cast<int64_t>(whole) - int64_t{format_.input_scale.zero_point} *
                                                               At<int32_t>(packed, kSums)[c]);
    if (fixed_point_) {
      At<int32_t>(packed, kMultipliers)[c] = static_cast<int32_t>(std::lrint(multiplier * 0x1p31));
    } else {
      At<float>(packed, kMultipliers)[c] = static_cast<float>(multiplier);
    }
  }
  return true;
}

TileOutput ChannelTerms::Output(const std::byte* packed, int64_t channel, std::byte* data,
                                int64_t stride) const {
  const bool codes = !format_.is_float() && summary(packed).fused;
  return {.data = data,
          .stride = stride,
          .offsets = packed + Place(kOffsets, channel),
          .multipliers = codes ? packed + Place(kMultipliers, channel) : nullptr,
          .low = format_.low,
          .high = format_.high,
          .codes = summary(packed).codes,
          .intercepts = codes ? packed + Place(kIntercepts, channel) : nullptr};
}

FinishArgs ChannelTerms::Finish(const std::byte* packed, int64_t channel, std::byte* data,
                                int64_t stride) const {
  return {.weight_sums = reinterpret_cast<const int32_t*>(packed + Place(kSums, channel)),
          .weight_zeros = reinterpret_cast<const int32_t*>(packed + Place(kZeros, channel)),
          .scales = reinterpret_cast<const float*>(packed + Place(kScales, channel)),
          .bias = reinterpret_cast<const float*>(packed + Place(kBias, channel)),
          .type = format_.output,
          .output = Output(packed, channel, data, stride)};
}

}  // namespace tenon
