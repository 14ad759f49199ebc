#include "runtime/kernels/vector/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/vector/plain_loops.h"

namespace tenon {
namespace {

// The most elements of a stretched row that are held at once.
constexpr int64_t kStripElements = 4096;

// In int8, a weight has 14 fractional bits, and a stretched row keeps 7.
constexpr int kTapWeightBits = 14;
constexpr int kStretchedBits = 7;

// The fixed-point form multiplies by `gain` and adds `offset` too, and drops `shift` bits.
std::vector<PixelPair> PairsOf(const AxisTaps& taps, int64_t stride, double gain, double offset,
                               int shift) {
  const auto whole = static_cast<int16_t>(std::lround(std::ldexp(gain, kTapWeightBits)));
  const auto bias = static_cast<int32_t>(std::lround(std::ldexp(offset + 0.5, shift)));
  std::vector<PixelPair> pairs;
  for (int64_t tap = 0; tap < 2 * taps.output; tap += 2) {
    const auto first = static_cast<int16_t>(std::lround(taps.weights[tap] * whole));
    pairs.push_back({static_cast<int32_t>(taps.sources[tap] * stride),
                     static_cast<int32_t>(taps.sources[tap + 1] * stride),
                     static_cast<float>(taps.weights[tap]),
                     static_cast<float>(taps.weights[tap + 1]),
                     {first, static_cast<int16_t>(whole - first), bias, shift}});
  }
  return pairs;
}

}  // namespace

NearestResampler::NearestResampler(const TensorInfo& input, std::vector<AxisTaps> axes)
    : along_({.axis = -1, .input = 1, .output = 1, .sources = {0}}) {
  std::ranges::sort(axes, {}, &AxisTaps::axis);
  if (!axes.empty()) {
    along_ = std::move(axes.back());
    axes.pop_back();
  }
  block_ = NumElements(std::span(input.shape).subspan(along_.axis + 1)) * SizeOf(input.type);
  for (int axis = 0; axis < along_.axis; ++axis) {
    outer_.push_back({axis, input.shape[axis], input.shape[axis]});
  }
  for (AxisTaps& taps : axes) outer_[taps.axis] = std::move(taps);
  for (const AxisTaps& taps : outer_) rows_ *= taps.output;
}

int64_t NearestResampler::SourceRow(int64_t row) const {
  int64_t source = 0;
  int64_t stride = 1;
  for (auto axis = outer_.rbegin(); axis != outer_.rend(); ++axis) {
    const int64_t index = row % axis->output;
    source += (axis->sources.empty() ? index : axis->sources[index]) * stride;
    stride *= axis->input;
    row /= axis->output;
  }
  return source;
}

void NearestResampler::Run(const void* x, void* y, ThreadPool* pool) const {
  const int64_t row_bytes = along_.output * block_;
  ParallelFor(pool, rows_, row_bytes / 8 + along_.output, [&](int64_t begin, int64_t end) {
    int64_t previous = -1;
    for (int64_t row = begin; row < end; ++row) {
      std::byte* target = static_cast<std::byte*>(y) + row * row_bytes;
      const int64_t source = SourceRow(row);
      if (source == std::exchange(previous, source)) {
        std::memcpy(target, target - row_bytes, row_bytes);
      } else {
        GatherBlocks(static_cast<const std::byte*>(x) + source * along_.input * block_,
                     along_.sources, block_, target);
      }
    }
  });
}

std::optional<BilinearResampler> BilinearResampler::Create(const TensorShape& shape,
                                                           const std::vector<AxisTaps>& axes,
                                                           const CodeScale& from,
                                                           const CodeScale& to) {
  const auto is_pair = [](const AxisTaps& taps) { return taps.count == 2 && taps.outside.empty(); };
  if (axes.size() != 2 || !std::ranges::all_of(axes, is_pair)) return std::nullopt;
  const AxisTaps& down = axes[axes[0].axis < axes[1].axis ? 0 : 1];
  const AxisTaps& across = axes[axes[0].axis < axes[1].axis ? 1 : 0];
  const double gain = static_cast<double>(from.scale) / to.scale;

  BilinearResampler plan;
  plan.codes_ = from.type == DataType::kInt8;
  plan.images_ = NumElements(std::span(shape).first(down.axis));
  plan.input_height_ = down.input;
  plan.channels_ = NumElements(std::span(shape).subspan(across.axis + 1));
  plan.input_row_size_ = across.input * plan.channels_;
  constexpr double kMaxGain = 1.99;  // A weight must fit in int16.
  if (across.axis != down.axis + 1 || from.type != to.type || gain > kMaxGain ||
      (!plan.codes_ && from.type != DataType::kFloat32) || plan.channels_ > kStripElements ||
      std::max(plan.input_row_size_, down.input) > std::numeric_limits<int32_t>::max()) {
    return std::nullopt;
  }
  plan.columns_ = PairsOf(across, plan.channels_, 1, 0, kTapWeightBits - kStretchedBits);
  plan.rows_ = PairsOf(down, 1, gain, to.zero_point - gain * from.zero_point,
                       kTapWeightBits + kStretchedBits);
  return plan;
}

void BilinearResampler::Run(const void* x, void* y, ThreadPool* pool) const {
  const int64_t width = std::ssize(columns_);
  const int64_t strip = kStripElements / channels_;
  const int64_t cycles = width * (channels_ + 2) / (codes_ ? 3 : 2);
  ParallelFor(pool, images_ * std::ssize(rows_), cycles, [&](int64_t begin, int64_t end) {
    for (int64_t column = 0; column < width; column += strip) {
      RunStrip(static_cast<const std::byte*>(x), static_cast<std::byte*>(y), begin, end, column,
               std::min(strip, width - column));
    }
  });
}

void BilinearResampler::RunStrip(const std::byte* x, std::byte* y, int64_t begin, int64_t end,
                                 int64_t column, int64_t count) const {
  constexpr size_t kSlotBytes = kStripElements * sizeof(float) + kTailPadding;
  std::byte* const slots = ThreadScratch(2 * kSlotBytes);
  std::array<int64_t, 2> held = {-1, -1};
  // The two rows of a pair are neighbours or the same, so they never compete for a slot.
  const auto stretched = [&](int64_t row) -> const void* {
    void* const slot = slots + row % 2 * kSlotBytes;
    if (std::exchange(held[row % 2], row) == row) return slot;
    const int64_t first = row * input_row_size_;
    if (codes_) {
      loops_->stretch_codes(reinterpret_cast<const int8_t*>(x) + first, static_cast<int16_t*>(slot),
                            &columns_[column], count, channels_);
    } else {
      loops_->stretch_floats(reinterpret_cast<const float*>(x) + first, static_cast<float*>(slot),
                             &columns_[column], count, channels_);
    }
    return slot;
  };
  for (int64_t row = begin; row < end; ++row) {
    const PixelPair& pair = rows_[row % rows_.size()];
    const int64_t top = row / std::ssize(rows_) * input_height_;
    const void* a = stretched(top + pair.first);
    const void* b = stretched(top + pair.second);
    const int64_t first = (row * std::ssize(columns_) + column) * channels_;
    if (codes_) {
      loops_->mix_codes(static_cast<const int16_t*>(a), static_cast<const int16_t*>(b),
                        reinterpret_cast<int8_t*>(y) + first, count * channels_, pair.fixed);
    } else {
      loops_->mix_floats(static_cast<const float*>(a), static_cast<const float*>(b),
                         reinterpret_cast<float*>(y) + first, count * channels_, pair);
    }
  }
}

SeparableResampler::SeparableResampler(TensorShape shape, std::vector<AxisTaps> axes,
                                       const CodeScale& from, const CodeScale& to, float outside)
    : from_(from), to_(to), outside_(outside), input_size_(NumElements(shape)) {
  const bool codes = from.type != DataType::kFloat32;
  int64_t largest_stage = codes ? input_size_ : 0;
  for (AxisTaps& taps : axes) {
    const int axis = taps.axis;
    shape[axis] = taps.output;
    passes_.push_back({std::move(taps), NumElements(std::span(shape).first(axis)),
                       NumElements(std::span(shape).subspan(axis + 1))});
    if (codes || passes_.size() < axes.size()) {
      largest_stage = std::max(largest_stage, NumElements(shape));
    }
  }
  output_size_ = NumElements(shape);
  stage_bytes_ = RoundUp(largest_stage * sizeof(float), kAlignment) + kTailPadding;
}

void SeparableResampler::Run(const void* x, void* y, std::byte* scratch, ThreadPool* pool) const {
  const bool codes = from_.type != DataType::kFloat32;
  auto* stage = reinterpret_cast<float*>(scratch);
  auto* spare = reinterpret_cast<float*>(scratch + stage_bytes_);
  const float* source = codes ? spare : static_cast<const float*>(x);
  if (codes) {
    ParallelFor(pool, input_size_, 1, [&](int64_t begin, int64_t end) {
      loops_->dequantize(static_cast<const std::byte*>(x) + begin * SizeOf(from_.type),
                         spare + begin, end - begin, from_);
    });
  }
  for (const Pass& pass : passes_) {
    RunPass(pass, source, &pass == &passes_.back() && !codes ? static_cast<float*>(y) : stage,
            pool);
    source = stage;
    std::swap(stage, spare);
  }
  if (!codes) return;
  ParallelFor(pool, output_size_, 1, [&](int64_t begin, int64_t end) {
    loops_->quantize(source + begin, static_cast<std::byte*>(y) + begin * SizeOf(to_.type),
                     end - begin, to_);
  });
}

void SeparableResampler::RunPass(const Pass& pass, const float* x, float* y,
                                 ThreadPool* pool) const {
  const AxisTaps& taps = pass.taps;
  const int64_t cycles = taps.count * (pass.inner / 4 + 2) + 10;
  ParallelFor(pool, pass.outer * taps.output, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t index = row % taps.output;
      if (std::ranges::binary_search(taps.outside, index)) {
        std::fill_n(y + row * pass.inner, pass.inner, outside_);
        continue;
      }
      loops_->blend_rows(x + row / taps.output * taps.input * pass.inner, y + row * pass.inner,
                         pass.inner, &taps.sources[index * taps.count],
                         &taps.weights[index * taps.count], taps.count);
    }
  });
}

}  // namespace tenon
