#include "runtime/ops/roi_align.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/parallel.h"
#include "runtime/graph/infer.h"
#include "runtime/ops/rules.h"

namespace tenon {
namespace {

constexpr int64_t kMaxBinSamples = 1024;
// In cells. Beyond it, float32 cannot tell one sample from the next.
constexpr double kMaxBoxCoordinate = 1 << 22;

// One side of a box, cut into bins.
template <typename T>
class RoiAxis {
 public:
  // The two cells around a sample. Outside the image, both weights are 0.
  struct Sample {
    std::array<int64_t, 2> cells = {};
    std::array<T, 2> weights = {};
  };

  RoiAxis(const RoiAlign& align, T from, T to, int64_t bins, int64_t size) : size_(size) {
    const T offset = align.half_pixel ? 0.5 : 0;
    start_ = from * align.scale - offset;
    const T length = to * align.scale - offset - start_;
    bin_size_ = (align.half_pixel ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    samples_ = align.samples > 0 ? align.samples
                                 : static_cast<int64_t>(std::max<T>(std::ceil(bin_size_), 0));
  }

  int64_t samples() const { return samples_; }

  // The samples of a bin, less most of those outside the image, so that a huge box takes no longer
  // than the image. Some outside always remain: their zeros count in a maximum.
  std::pair<int64_t, int64_t> SamplesToVisit(int64_t bin) const {
    if (samples_ <= kMaxBinSamples) return {0, samples_};
    const auto sample_at = [&](int64_t cell) {
      const double sample = ((static_cast<double>(cell) - start_) / bin_size_ - bin) * samples_;
      return static_cast<int64_t>(std::clamp<double>(sample, 0, samples_ - 1));
    };
    return {sample_at(-4), sample_at(size_ + 4) + 1};
  }

  Sample At(int64_t bin, int64_t sample) const {
    const T x = start_ + static_cast<T>(bin) * bin_size_ +
                (static_cast<T>(sample) + T{0.5}) * bin_size_ / static_cast<T>(samples_);
    if (x < -1 || x > static_cast<T>(size_)) return {};
    const T inside = std::max<T>(x, 0);
    const auto low = static_cast<int64_t>(inside);
    if (low >= size_ - 1) return {{size_ - 1, size_ - 1}, {1, 0}};
    const T fraction = inside - static_cast<T>(low);
    return {{low, low + 1}, {1 - fraction, fraction}};
  }

 private:
  int64_t size_;
  T start_;
  T bin_size_;
  int64_t samples_;
};

// A pooling for fixed shapes; the reference too.
struct RoiPooler {
  RoiAlign align;
  TensorInfo x;
  int64_t box_count;

  absl::Status operator()(const KernelArgs& args) const {
    return x.type == DataType::kFloat32 ? Run<float>(args) : Run<double>(args);
  }

  template <typename T>
  absl::Status Run(const KernelArgs& args) const {
    for (const int64_t image : std::span(args.in<int64_t>(2), box_count)) {
      if (image < 0 || image >= x.shape[0]) return Invalid("a box's image is out of range");
    }
    for (const T coordinate : std::span(args.in<T>(1), 4 * box_count)) {
      if (!(std::abs(coordinate * align.scale) <= kMaxBoxCoordinate)) {
        return Invalid("a box is not finite, or lies millions of cells from its image");
      }
    }
    const int64_t bins = box_count * align.height * align.width;
    ParallelFor(args.pool, bins, 200 + 16 * x.shape[3], [&](int64_t begin, int64_t end) {
      for (int64_t bin = begin; bin < end; ++bin) PoolBin<T>(args, bin);
    });
    return absl::OkStatus();
  }

  template <typename T>
  void PoolBin(const KernelArgs& args, int64_t bin) const {
    const int64_t channels = x.shape[3];
    const int64_t box = bin / align.width / align.height;
    const int64_t bin_row = bin / align.width % align.height;
    const int64_t bin_column = bin % align.width;
    const T* const corners = args.in<T>(1) + 4 * box;
    const RoiAxis<T> rows(align, corners[1], corners[3], align.height, x.shape[1]);
    const RoiAxis<T> columns(align, corners[0], corners[2], align.width, x.shape[2]);
    const int64_t count = rows.samples() * columns.samples();
    const int64_t first_row = args.in<int64_t>(2)[box] * x.shape[1];

    T* const y = args.out<T>(0) + bin * channels;
    std::fill_n(y, channels, align.take_max && count > 0 ? -std::numeric_limits<T>::infinity() : 0);
    const auto [top, bottom] = rows.SamplesToVisit(bin_row);
    const auto [left, right] = columns.SamplesToVisit(bin_column);
    for (int64_t r = top; r < bottom; ++r) {
      const auto row = rows.At(bin_row, r);
      for (int64_t c = left; c < right; ++c) {
        const auto column = columns.At(bin_column, c);
        for (int corner = 0; corner < 4; ++corner) {
          const T weight = row.weights[corner / 2] * column.weights[corner % 2];
          const int64_t at =
              (first_row + row.cells[corner / 2]) * x.shape[2] + column.cells[corner % 2];
          const T* const cell = args.in<T>(0) + at * channels;
          if (align.take_max) {
            for (int64_t i = 0; i < channels; ++i) y[i] = std::max(y[i], weight * cell[i]);
          } else {
            for (int64_t i = 0; i < channels; ++i) y[i] += weight * cell[i];
          }
        }
      }
    }
    if (align.take_max || count == 0) return;
    for (int64_t i = 0; i < channels; ++i) y[i] /= static_cast<T>(count);
  }
};

class RoiAlignOp : public OpWith<RoiAlign> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "RoiAlign", .required_inputs = 3}; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const RoiAlign& align = attributes();
    const Fact& x = inputs[0];
    const Fact& boxes = inputs[1];
    if (x.type != DataType::kFloat64) TENON_RETURN_IF_ERROR(ExpectType(x, DataType::kFloat32, "x"));
    TENON_RETURN_IF_ERROR(ExpectType(boxes, x.type, "the boxes"));
    TENON_RETURN_IF_ERROR(ExpectType(inputs[2], DataType::kInt64, "the boxes' images"));
    TENON_RETURN_IF_ERROR(ExpectRank(x, 4, "x"));
    TENON_RETURN_IF_ERROR(ExpectRank(boxes, 2, "the boxes"));
    TENON_RETURN_IF_ERROR(ExpectRank(inputs[2], 1, "the boxes' images"));
    if (!MayEqual(boxes.shape[1], 4) || !MayEqual(boxes.shape[0], inputs[2].shape[0])) {
      return Invalid("each box needs 4 coordinates and an image");
    }
    if (x.shape[1] == 0 || x.shape[2] == 0) return Invalid("the images are empty");
    if (align.height < 1 || align.width < 1) return Invalid("the output's sizes must be positive");
    if (align.samples < 0 || align.samples > kMaxBinSamples) {
      return Invalid("the sampling ratio must be 0 to ", kMaxBinSamples);
    }
    outputs[0].shape = {boxes.shape[0], align.height, align.width, x.shape[3]};
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    return RunKernelOnce({.run = RoiPooler{attributes(), inputs[0].info(), inputs[1].shape()[0]}},
                         inputs, outputs);
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    return Kernel{"roi_align", RoiPooler{attributes(), inputs[0].info(), inputs[1].sizes()[0]}};
  }
};

}  // namespace

OpPtr MakeOp(RoiAlign attributes) { return std::make_shared<RoiAlignOp>(attributes); }

}  // namespace tenon
