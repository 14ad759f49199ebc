// Convolutions in which each output channel reads one input channel.
//
// Floats are read where they are. Integers from rows that follow each other in the kernel are
// first interleaved into lanes, so that one instruction covers two or four taps; a small cache
// keeps those lanes for the output rows below.

#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/channel_terms.h"
#include "runtime/kernels/patches.h"
#include "runtime/kernels/sliding_depthwise.h"

namespace tenon {
namespace {

constexpr int64_t kDepthwiseLane = 4;  // Bytes.
constexpr int64_t kDepthwiseStripBytes = 6 << 10;
constexpr int kMaxRowGroup = 4;

const DepthwiseTiles& ChooseDepthwiseTiles(const TileSet& tiles, const FilterFormat& format) {
  if (format.is_float()) return tiles.depthwise_floats;
  // Int8 tiles take zero points off through a second set of weights, which must hold -zw.
  const bool fits = format.input == DataType::kInt8 && !format.weight_zeros.empty() &&
                    std::ranges::count(format.weight_zeros, -128) == 0;
  return fits && tiles.depthwise_bytes.name != nullptr ? tiles.depthwise_bytes
                                                       : tiles.depthwise_pairs;
}

template <typename T>
void RepeatElements(const std::byte* input, int64_t begin, int64_t end, int64_t times,
                    std::byte* output) {
  for (int64_t i = begin; i < end; ++i) {
    std::fill_n(reinterpret_cast<T*>(output) + i * times, times,
                reinterpret_cast<const T*>(input)[i]);
  }
}

class DepthwiseFilter : public Filter {
 public:
  DepthwiseFilter(const FilterShape& shape, const FilterFormat& format)
      : shape_(shape),
        format_(format),
        set_(ActiveTiles()),
        tiles_(ChooseDepthwiseTiles(set_, format)),
        channels_(shape.groups * shape.outputs),
        terms_(format_, set_, channels_, shape.depth(), /*centred=*/true, tiles_.input_shift),
        tile_(tiles_.any),
        sliding_(FindSlidingTile(tiles_, shape, format)),
        bands_(DivideRoundingUp(shape.kernel[1], tiles_.group)) {
    const bool symmetric = std::ranges::count(format.weight_zeros, 0) == format.weight_zeros.size();
    layers_ = tiles_.group == 4 && !symmetric ? 2 : 1;
    const int64_t width = shape.kernel[2];
    if ((width == 3 || width == 5) && shape.stride[2] <= 2 && shape.dilation[2] == 1) {
      if (DepthwiseTile dense = tiles_.dense[width / 4][shape.stride[2] - 1]) tile_ = dense;
    }
  }

  std::string name() const override { return absl::StrCat("depthwise ", tiles_.name); }

  size_t packed_bytes() const override {
    const int64_t places =
        RoundUp(channels_, tiles_.channels) + (has_last_block() ? tiles_.channels : 0);
    const int64_t lanes = places * row_count() * shape_.kernel[2];
    return terms_.bytes() + RoundUp(lanes * kDepthwiseLane, kAlignment);
  }

  void Pack(const FilterWeights& weights, std::byte* packed,
            std::byte* /*scratch*/) const override {
    std::memset(packed, 0, packed_bytes());
    terms_.Pack(weights, 0, packed);
    int64_t place = 0;
    for (; place < channels_; place += tiles_.channels) {
      PackBlock(weights, place, place, packed + terms_.bytes());
    }
    if (has_last_block()) {
      PackBlock(weights, channels_ - tiles_.channels, place, packed + terms_.bytes());
    }
  }

  // With a channel multiplier, the input is first spread to the output's channels.
  size_t ScratchBytes(const Placement& placement) const override {
    if (shape_.outputs == 1) return 0;
    const int64_t count = placement.images * Volume(placement.input) * channels_;
    return RoundUp(count * SizeOf(format_.input) + kTailPadding, kAlignment);
  }

  void Run(const Placement& placement, const FilterCall& given) const override {
    FilterCall call = given;
    if (shape_.outputs > 1) call.input = SpreadChannels(placement, given);
    if (sliding_ != nullptr && CanSlide(shape_, placement) &&
        (format_.is_float() ? call.addend == nullptr
                            : ChannelTerms::summary(call.packed).codes.is_easy)) {
      return RunSliding(sliding_,
                        {.channels = channels_,
                         .has_weight_zero = layers_ == 2,
                         .padding = PaddingLane(call),
                         .weights = call.packed + terms_.bytes(),
                         .output = terms_.Output(call.packed, 0, nullptr, 0)},
                        shape_.stride[2], format_.input, placement, call);
    }
    const Extent3& out = placement.output;
    const int64_t fitting = kDepthwiseStripBytes / (pixel_bytes() * shape_.stride[2]);
    const int64_t strips = DivideRoundingUp(out[2], std::max<int64_t>(fitting, 32));
    const int64_t strip = RoundUp(DivideRoundingUp(out[2], strips), 8);
    const int64_t per_plane = DivideRoundingUp(out[2], strip);
    const int64_t cycles =
        std::min(strip, out[2]) * channels_ * (shape_.depth() + 4) / std::max(2 * set_.lanes, 16);
    const Scratch layout = LayScratch(placement, strip, call.packed);
    ParallelFor(call.pool, placement.images * out[0] * per_plane * out[1], cycles,
                [&](int64_t begin, int64_t end) {
                  std::byte* const scratch = ThreadScratch(layout.bytes);
                  for (int64_t index = begin / out[1]; index * out[1] < end; ++index) {
                    const int64_t x = index % per_plane * strip;
                    RunStrip({placement, call, layout, scratch, index / per_plane / out[0],
                              index / per_plane % out[0], x, std::min(strip, out[2] - x)},
                             std::max<int64_t>(begin - index * out[1], 0),
                             std::min(end - index * out[1], out[1]));
                  }
                });
  }

 private:
  // Interleaved rows.
  struct Slot {
    std::array<const std::byte*, kMaxRowGroup> sources;
    int64_t last_use;
  };

  // Offsets in a thread's scratch, which starts with the tile's row pointers.
  struct Scratch {
    int64_t slots, padding, sums, lanes, slot_bytes, bytes;
  };

  // Some columns of one plane of the output.
  struct Strip {
    const Placement& placement;
    const FilterCall& call;
    const Scratch& layout;
    std::byte* scratch;
    int64_t image;
    int64_t z;
    int64_t x;
    int64_t pixels;
  };

  bool has_last_block() const { return sliding_ != nullptr && !format_.is_float(); }
  int64_t pixel_bytes() const { return channels_ * kDepthwiseLane; }
  int64_t row_count() const { return shape_.kernel[0] * bands_ * layers_; }
  // A band's lanes serve the next band up, `group` output rows later.
  int64_t slot_count() const { return shape_.kernel[0] * ((bands_ - 1) * tiles_.group + 1); }
  int64_t Span(int64_t pixels) const {
    return (pixels - 1) * shape_.stride[2] + (shape_.kernel[2] - 1) * shape_.dilation[2] + 1;
  }

  uint32_t PaddingLane(const FilterCall& call) const {
    if (format_.is_float()) return 0;
    const auto zero = static_cast<uint32_t>(call.scales->zero_point);
    return tiles_.group == 2 ? (zero & 0xFFFF) * 0x10001 : (zero & 0xFF) * 0x1010101;
  }

  void PackBlock(const FilterWeights& weights, int64_t first, int64_t place,
                 std::byte* packed) const {
    const int64_t count = std::min<int64_t>(tiles_.channels, channels_ - first);
    // In most blocks w - zw fits int8, which leaves the second set of weights with nothing to do.
    bool centres = layers_ == 2;
    for (int64_t c = first; c < first + count && centres; ++c) {
      const int32_t zero = WeightZero(format_, weights, c);
      for (int64_t k = 0; k < shape_.depth(); ++k) {
        const std::byte code = weights.values[c * weights.channel_step + k * weights.depth_step];
        centres = centres && std::in_range<int8_t>(static_cast<int8_t>(code) - zero);
      }
    }
    for (int64_t i = 0; i < count; ++i) PackChannel(weights, first + i, place + i, centres, packed);
  }

  void PackChannel(const FilterWeights& weights, int64_t channel, int64_t place, bool centres,
                   std::byte* packed) const {
    const int64_t width = shape_.kernel[2];
    const int64_t tap_bytes = tiles_.channels * kDepthwiseLane;
    packed += place / tiles_.channels * row_count() * width * tap_bytes +
              place % tiles_.channels * kDepthwiseLane;
    const int64_t size = kDepthwiseLane / tiles_.group;
    const int32_t zero = WeightZero(format_, weights, channel);
    int64_t from = channel * weights.channel_step;
    for (int64_t z = 0; z < shape_.kernel[0]; ++z) {
      for (int64_t y = 0; y < shape_.kernel[1]; ++y) {
        const int64_t row = (z * bands_ + y / tiles_.group) * layers_;
        std::byte* to = packed + row * width * tap_bytes + y % tiles_.group * size;
        for (int64_t x = 0; x < width; ++x, from += weights.depth_step, to += tap_bytes) {
          if (tiles_.group == 1) {
            std::memcpy(to, weights.values + from * sizeof(float), sizeof(float));
          } else if (tiles_.group == 2) {
            *reinterpret_cast<int16_t*>(to) = static_cast<int8_t>(weights.values[from]) - zero;
          } else {
            *to = static_cast<std::byte>(static_cast<int8_t>(weights.values[from]) -
                                         (centres ? zero : 0));
            if (layers_ == 2 && !centres) to[width * tap_bytes] = static_cast<std::byte>(-zero);
          }
        }
      }
    }
  }

  const std::byte* SpreadChannels(const Placement& placement, const FilterCall& call) const {
    const size_t size = SizeOf(format_.input);
    const auto repeat = size == 1   ? RepeatElements<int8_t>
                        : size == 2 ? RepeatElements<int16_t>
                                    : RepeatElements<float>;
    ParallelFor(call.pool, placement.images * Volume(placement.input) * shape_.groups,
                shape_.outputs, [&](int64_t begin, int64_t end) {
                  repeat(call.input, begin, end, shape_.outputs, call.scratch);
                });
    return call.scratch;
  }

  Scratch LayScratch(const Placement& placement, int64_t strip, const std::byte* packed) const {
    ByteLayout layout;
    layout.Add(row_count() * sizeof(void*));
    if (format_.is_float()) return {.bytes = layout.size()};
    const int64_t lanes = RoundUp(std::min(Span(strip), placement.input[2]) * channels_ + 1, 64);
    const int64_t pixels = std::min(strip, placement.output[2]);
    return {.slots = layout.Add(slot_count() * sizeof(Slot)),
            .padding = layout.Add(lanes * SizeOf(format_.input)),
            .sums = layout.Add(terms_.StoresOutput(packed) ? 0 : pixels * pixel_bytes()),
            .lanes = layout.Add(slot_count() * lanes * kDepthwiseLane),
            .slot_bytes = lanes * kDepthwiseLane,
            .bytes = layout.size()};
  }

  // The lanes of `sources`, of which only the first `needed` have weights.
  const std::byte* FindLanes(const Strip& strip, const Slot& wanted, int64_t needed,
                             int64_t count) const {
    Slot* const slots = PartAt<Slot>(strip.scratch, strip.layout.slots);
    int64_t chosen = 0;
    bool found = false;
    for (int64_t i = 0; i < slot_count() && !found; ++i) {
      found = true;
      for (int64_t r = 0; r < needed && found; ++r)
        found = slots[i].sources[r] == wanted.sources[r];
      if (found || slots[i].last_use < slots[chosen].last_use) chosen = i;
    }
    std::byte* const lanes = strip.scratch + strip.layout.lanes + chosen * strip.layout.slot_bytes;
    if (!found) {
      slots[chosen] = wanted;
      (format_.input == DataType::kInt8 ? tiles_.from_int8 : tiles_.from_int16)(
          wanted.sources.data(), count, lanes);
    }
    slots[chosen].last_use = wanted.last_use;
    return lanes;
  }

  // Sets the tile's rows for output row `y`. They hold `cells` pixels from column `left` on.
  void FindRows(const Strip& strip, int64_t y, int64_t left, int64_t cells) const {
    const auto& [images, in, out, pad] = strip.placement;
    const int64_t cell_bytes = channels_ * SizeOf(format_.input);
    const std::byte* const padding =
        format_.is_float() ? nullptr : strip.scratch + strip.layout.padding;
    auto* rows = PartAt<const std::byte*>(strip.scratch, 0);
    for (int64_t kz = 0; kz < shape_.kernel[0]; ++kz) {
      const int64_t z = strip.z * shape_.stride[0] + kz * shape_.dilation[0] - pad[0];
      const int64_t plane = strip.image * in[0] + z;
      for (int64_t ky = 0; ky < shape_.kernel[1]; ky += tiles_.group) {
        Slot band = {.last_use = y + 1};
        for (int r = 0; r < tiles_.group; ++r) {
          const int64_t row = y * shape_.stride[1] + (ky + r) * shape_.dilation[1] - pad[1];
          const bool inside = z >= 0 && z < in[0] && row >= 0 && row < in[1] && cells > 0;
          band.sources[r] =
              inside ? strip.call.input + ((plane * in[1] + row) * in[2] + left) * cell_bytes
                     : padding;
        }
        const int64_t needed = std::min<int64_t>(tiles_.group, shape_.kernel[1] - ky);
        rows = std::fill_n(rows, layers_,
                           format_.is_float() ? band.sources[0]
                                              : FindLanes(strip, band, needed, cells * channels_));
      }
    }
  }

  void RunStrip(const Strip& strip, int64_t begin, int64_t end) const {
    const auto& [images, in, out, pad] = strip.placement;
    const FilterCall& call = strip.call;
    const int64_t start = strip.x * shape_.stride[2] - pad[2];
    const int64_t left = std::clamp<int64_t>(start, 0, in[2]);
    const int64_t cells = std::clamp(start + Span(strip.pixels), left, in[2]) - left;
    const int64_t stride = channels_ * SizeOf(format_.output);
    DepthwiseTileArgs args = {.rows = PartAt<const std::byte*>(strip.scratch, 0),
                              .row_count = row_count(),
                              .row_bytes = cells * pixel_bytes(),
                              .first = (start - left) * pixel_bytes(),
                              .pixel_step = shape_.stride[2] * pixel_bytes(),
                              .tap_step = shape_.dilation[2] * pixel_bytes(),
                              .kernel_width = shape_.kernel[2],
                              .pixels = strip.pixels,
                              .channels = channels_,
                              .weights = call.packed + terms_.bytes(),
                              .output = terms_.Output(call.packed, 0, nullptr, stride)};
    if (!format_.is_float()) {
      args.padding = PaddingLane(call);
      std::fill_n(PartAt<Slot>(strip.scratch, strip.layout.slots), slot_count(), Slot{});
      FillPadding(format_.input, call.scales, cells * channels_,
                  strip.scratch + strip.layout.padding);
    }
    for (int64_t y = begin; y < end; ++y) {
      FindRows(strip, y, left, cells);
      args.output.data =
          call.output +
          (((strip.image * out[0] + strip.z) * out[1] + y) * out[2] + strip.x) * stride;
      args.output.addend = call.AddendAt(args.output.data);
      terms_.StoresOutput(call.packed) ? tile_(args) : SumThenFinish(strip, args);
    }
  }

  void SumThenFinish(const Strip& strip, DepthwiseTileArgs args) const {
    FinishArgs finish = terms_.Finish(strip.call.packed, 0, args.output.data, args.output.stride);
    finish.output.addend = args.output.addend;
    finish.sums = args.output.data = strip.scratch + strip.layout.sums;
    finish.sums_stride = args.output.stride = pixel_bytes();
    finish.rows = strip.pixels;
    finish.columns = channels_;
    finish.inputs = strip.call.scales;
    tile_(args);
    set_.finish(finish);
  }

  FilterShape shape_;
  FilterFormat format_;
  const TileSet& set_;
  const DepthwiseTiles& tiles_;
  int64_t channels_;
  ChannelTerms terms_;
  DepthwiseTile tile_;
  SlidingTile sliding_;
  int64_t bands_;   // Groups of rows down the kernel.
  int64_t layers_;  // Sets of weights for each band.
};

}  // namespace

FilterPtr MakeDepthwiseFilter(const FilterShape& shape, const FilterFormat& format) {
  // With as many outputs as a panel has, a group is a matrix product that wastes nothing.
  if (shape.inputs != 1 || shape.groups == 1 || shape.outputs >= kPanelWidth) return nullptr;
  if (!format.is_float() && shape.depth() > SafeDepth(format)) return nullptr;
  return std::make_shared<DepthwiseFilter>(shape, format);
}

}  // namespace tenon
