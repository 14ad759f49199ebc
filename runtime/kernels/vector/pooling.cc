#include "runtime/kernels/vector/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/base/buffer.h"
#include "runtime/base/parallel.h"

namespace tenon {
namespace {

// The most results of one run. They wait on the stack to be quantised.
constexpr int64_t kMaxPoolRun = 2048;

// The position of one channel's first maximum, counted from the window's corner. -1 if it is empty.
template <typename T>
int64_t FindMaxCell(const T* x, const Windows& w) {
  int64_t best = -1;
  for (int64_t plane = 0; plane < w.cells[0]; ++plane) {
    for (int64_t row = 0; row < w.cells[1]; ++row) {
      for (int64_t column = 0; column < w.cells[2]; ++column) {
        const int64_t cell =
            plane * w.cell_steps[0] + row * w.cell_steps[1] + column * w.cell_steps[2];
        if (std::isnan(x[cell])) return cell;
        if (best < 0 || x[cell] > x[best]) best = cell;
      }
    }
  }
  return best;
}

}  // namespace

Pooling::Pooling(int64_t batch, std::vector<PoolAxis> axes, int64_t channels)
    : axes_(std::move(axes)), channels_(channels) {
  axes_.insert(axes_.begin(), 3 - axes_.size(), PoolAxis());
  rows_ = batch * std::ssize(axes_[0].spans) * std::ssize(axes_[1].spans);
  int64_t stride = channels;
  int64_t cells = 1;
  for (size_t i = 3; i-- > 0; stride *= axes_[i].input) {
    const int64_t most = std::ranges::max(axes_[i].spans, {}, &PoolSpan::count).count;
    cell_steps_[i] = most > 1 ? axes_[i].dilation * stride : 0;
    cells *= most;
  }

  const std::vector<PoolSpan>& spans = axes_[2].spans;
  for (int64_t i = 0; i < std::ssize(spans); ++i) {
    if (i > 0 && (runs_.back().windows + 1) * channels <= kMaxPoolRun &&
        spans[i].first == spans[i - 1].first + axes_[2].stride &&
        spans[i].count == spans[i - 1].count && spans[i].divisor == spans[i - 1].divisor) {
      ++runs_.back().windows;
      continue;
    }
    for (int64_t first = 0; first < channels; first += kMaxPoolRun) {
      runs_.push_back({i, 1, first, std::min(kMaxPoolRun, channels - first)});
    }
  }
  run_cycles_ =
      (cells + 1) * std::max<int64_t>(channels / 8, 2) * std::ssize(spans) / std::ssize(runs_);
}

double Pooling::TableBytes(std::span<const int64_t> shape) {
  const auto axes = shape.subspan(1, shape.size() - 2);
  const double spans = std::ranges::fold_left(axes, 0.0, std::plus());
  const double runs = static_cast<double>(axes.back()) * shape.back() / kMaxPoolRun;
  return 2 * (spans * sizeof(PoolSpan) + 2 * runs * sizeof(Run));
}

void Pooling::ForEachRun(ThreadPool* pool, Visitor visit) const {
  const int64_t runs = std::ssize(runs_);
  const int64_t depth = std::ssize(axes_[0].spans);
  const int64_t height = std::ssize(axes_[1].spans);
  const int64_t width = std::ssize(axes_[2].spans);
  ParallelFor(pool, rows_ * runs, run_cycles_, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / runs; row * runs < end; ++row) {
      const PoolSpan& z = axes_[0].spans[row / height % depth];
      const PoolSpan& y = axes_[1].spans[row % height];
      const int64_t image = row / height / depth;
      const int64_t input_row = (image * axes_[0].input + z.first) * axes_[1].input + y.first;
      for (int64_t i = std::max(begin, row * runs); i < std::min(end, (row + 1) * runs); ++i) {
        const Run& run = runs_[i - row * runs];
        const PoolSpan& x = axes_[2].spans[run.output];
        const int64_t step = run.windows > 1 ? axes_[2].stride * channels_ : 0;
        visit((input_row * axes_[2].input + x.first) * channels_ + run.first_channel,
              (row * width + run.output) * channels_ + run.first_channel,
              {{z.count, y.count, x.count}, cell_steps_, run.channels, run.windows, step},
              static_cast<double>(z.divisor * y.divisor) * static_cast<double>(x.divisor));
      }
    }
  });
}

void Pooling::Max(DataType type, const void* x, void* y, ThreadPool* pool) const {
  const size_t size = SizeOf(type);
  ForEachRun(pool, [&](int64_t input, int64_t output, const Windows& windows, double /*divisor*/) {
    loops_->max_of_windows(static_cast<const std::byte*>(x) + input * size,
                           static_cast<std::byte*>(y) + output * size, windows, type);
  });
}

template <typename T>
void Pooling::MaxWithPositions(const void* x, void* y, int64_t* positions, ThreadPool* pool) const {
  using Limits = std::numeric_limits<T>;
  constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  const T* values = static_cast<const T*>(x);
  ForEachRun(pool, [&](int64_t input, int64_t output, const Windows& windows, double /*divisor*/) {
    for (int64_t window = 0; window < windows.count; ++window, input += windows.step) {
      for (int64_t corner = input; corner < input + windows.channels; ++corner, ++output) {
        const int64_t cell = FindMaxCell(values + corner, windows);
        positions[output] = cell < 0 ? -1 : corner + cell;
        static_cast<T*>(y)[output] = cell < 0 ? kLowest : values[corner + cell];
      }
    }
  });
}

void Pooling::Max(DataType type, const void* x, void* y, int64_t* positions,
                  ThreadPool* pool) const {
  if (type == DataType::kInt8) return MaxWithPositions<int8_t>(x, y, positions, pool);
  if (type == DataType::kUint8) return MaxWithPositions<uint8_t>(x, y, positions, pool);
  if (type == DataType::kInt16) return MaxWithPositions<int16_t>(x, y, positions, pool);
  MaxWithPositions<float>(x, y, positions, pool);
}

void Pooling::Average(const CodeScale& from, const void* x, const CodeScale& to, void* y,
                      ThreadPool* pool) const {
  ForEachRun(pool, [&](int64_t input, int64_t output, const Windows& windows, double divisor) {
    const int64_t cells = windows.cells[0] * windows.cells[1] * windows.cells[2];
    const Fold fold = {ReduceKind::kSum, from.type, static_cast<float>(-from.zero_point * cells),
                       cells == 0 ? 0 : static_cast<float>(from.scale / (to.scale * divisor))};
    const std::byte* first = static_cast<const std::byte*>(x) + input * SizeOf(from.type);
    if (to.type == DataType::kFloat32) {
      return loops_->fold_windows(first, static_cast<float*>(y) + output, windows, fold);
    }
    float means[kMaxPoolRun + kTailPadding / sizeof(float)];
    loops_->fold_windows(first, means, windows, fold);
    loops_->quantize(means, static_cast<std::byte*>(y) + output * SizeOf(to.type),
                     windows.count * windows.channels, {to.type, 1, to.zero_point});
  });
}

}  // namespace tenon
