#include "runtime/ops/grid_sample.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/parallel.h"
#include "runtime/graph/infer.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

constexpr int kMaxGridRank = 3;

// The cells of one axis that a coordinate draws on. The default is an axis that is not there.
template <typename T>
struct GridTaps {
  int count = 1;
  std::array<int64_t, 4> cells = {};
  std::array<T, 4> weights = {1};
};

template <typename T>
T ReflectInto(T x, T low, T high) {
  if (x >= low && x <= high) return x;
  if (high == low) return low;
  const T phase = std::fmod(std::abs(x - low), 2 * (high - low));
  return phase <= high - low ? low + phase : high - (phase - (high - low));
}

// Keys' cubic convolution kernel, with a = -0.75.
template <typename T>
T GridCubicWeight(T distance) {
  constexpr T kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return ((kA * distance - 5 * kA) * distance + 8 * kA) * distance - 4 * kA;
}

template <typename T>
GridTaps<T> GridTapsAt(const GridSample& sample, T coordinate, int64_t cell_count) {
  const auto size = static_cast<T>(cell_count);
  const T low = sample.align_corners ? 0 : -0.5;
  const T high = size - 1 - low;
  const auto pad = [&](T x) {
    if (sample.padding == GridPadding::kReflection) return ReflectInto(x, low, high);
    return sample.padding == GridPadding::kBorder ? std::clamp<T>(x, 0, size - 1) : x;
  };
  T x =
      sample.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  if (sample.mode == ResizeMode::kNearest) x = std::nearbyint(x);
  // The others are the same with each tap padded by itself, but that would lose infinity.
  if (sample.mode != ResizeMode::kCubic) x = pad(x);
  if (std::isnan(x)) return {.count = cell_count > 0 ? 1 : 0, .weights = {x}};

  const int reach = sample.mode == ResizeMode::kCubic ? 2 : 1;
  const int last = sample.mode == ResizeMode::kNearest ? 0 : reach;
  GridTaps<T> taps = {.count = 0};
  for (int step = 1 - reach; step <= last; ++step) {
    const T tap = std::floor(x) + static_cast<T>(step);
    const T cell = pad(tap);
    if (!(cell >= 0 && cell < size)) continue;
    const T distance = std::abs(x - tap);
    taps.cells[taps.count] = std::min(static_cast<int64_t>(cell), cell_count - 1);
    taps.weights[taps.count++] = reach == 2 ? GridCubicWeight(distance) : 1 - distance;
  }
  return taps;
}

// A sampling for fixed shapes; the reference too.
class GridSampler {
 public:
  GridSampler(const GridSample& sample, const TensorInfo& x, const TensorShape& grid)
      : sample_(sample),
        type_(x.type),
        rank_(static_cast<int>(grid.back())),
        channels_(x.shape.back()),
        images_(grid[0]),
        points_(NumElements(std::span(grid).subspan(1, rank_))) {
    std::copy_n(x.shape.begin() + 1, rank_, sizes_.end() - rank_);
  }

  absl::Status operator()(const KernelArgs& args) const {
    ParallelFor(args.pool, images_ * points_, 100 + 4 * channels_, [&](int64_t begin, int64_t end) {
      for (int64_t point = begin; point < end; ++point) {
        type_ == DataType::kFloat32 ? Sample<float>(args, point) : Sample<double>(args, point);
      }
    });
    return absl::OkStatus();
  }

 private:
  template <typename T>
  void Sample(const KernelArgs& args, int64_t point) const {
    T* const y = args.out<T>(0) + point * channels_;
    std::fill_n(y, channels_, 0);
    if (NumElements(sizes_) == 0) return;
    std::array<GridTaps<T>, kMaxGridRank> taps;
    for (int i = 0; i < rank_; ++i) {
      const int axis = kMaxGridRank - 1 - i;
      taps[axis] = GridTapsAt(sample_, args.in<T>(1)[point * rank_ + i], sizes_[axis]);
    }
    const auto& [planes, rows, columns] = taps;
    for (int p = 0; p < planes.count; ++p) {
      const int64_t plane = point / points_ * sizes_[0] + planes.cells[p];
      for (int r = 0; r < rows.count; ++r) {
        const int64_t row = plane * sizes_[1] + rows.cells[r];
        for (int c = 0; c < columns.count; ++c) {
          const T weight = planes.weights[p] * rows.weights[r] * columns.weights[c];
          const T* const cell = args.in<T>(0) + (row * sizes_[2] + columns.cells[c]) * channels_;
          for (int64_t i = 0; i < channels_; ++i) y[i] += weight * cell[i];
        }
      }
    }
  }

  GridSample sample_;
  DataType type_;
  int rank_;
  int64_t channels_;
  int64_t images_;
  int64_t points_;  // In each image.
  std::array<int64_t, kMaxGridRank> sizes_ = {1, 1, 1};
};

class GridSampleOp : public OpWith<GridSample> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "GridSample", .required_inputs = 2}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    const Fact& grid = inputs[1];
    if (x.type != DataType::kFloat64) TENON_RETURN_IF_ERROR(ExpectType(x, DataType::kFloat32, "x"));
    TENON_RETURN_IF_ERROR(ExpectType(grid, x.type, "the grid"));
    const int rank = x.rank() - 2;
    if (rank < 1 || rank > kMaxGridRank) return Unsupported("unsupported input rank ", x.rank());
    if (grid.rank() != x.rank() || !MayEqual(grid.shape[0], x.shape[0]) ||
        !MayEqual(grid.shape.back(), rank)) {
      return Invalid("a grid of ", ToString(grid.shape), " does not fit ", ToString(x.shape));
    }
    outputs[0].shape = grid.shape;
    outputs[0].shape[0] = Unify(x.shape[0], grid.shape[0]);
    outputs[0].shape.back() = x.shape.back();
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    return RunKernelOnce({.run = GridSampler(attributes(), inputs[0].info(), inputs[1].shape())},
                         inputs, outputs);
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    return Kernel{"grid_sample", GridSampler(attributes(), inputs[0].info(), inputs[1].sizes())};
  }

  bool KeepsRowsApart(Facts /*inputs*/, int /*input*/, int axis) const override {
    return axis == 0;
  }
};

}  // namespace

OpPtr MakeOp(GridSample attributes) { return std::make_shared<GridSampleOp>(attributes); }

}  // namespace tenon
