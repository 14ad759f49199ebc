#include "runtime/kernels/winograd_form.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/arithmetic.h"
#include "runtime/kernels/panels.h"

namespace tenon {
namespace {

using WeightLanes = WinogradForm::Lanes;

// `Taps` weights, which are `from_step` apart, to `Size` positions: their polynomial at each point,
// scaled to suit the input's transform.
template <int Size, int Taps>
void TransformKernelLine(const WeightLanes* from, int from_step, WeightLanes* to, int to_step) {
  constexpr float kPoints[] = {0, 1, -1, 2, -2};
  constexpr float kScales[3][5] = {{1, 0.5, 0.5},
                                   {0.5, -0.5, -1.0 / 6, 1.0 / 6},
                                   {0.25, -1.0 / 6, -1.0 / 6, 1.0 / 24, 1.0 / 24}};
  WeightLanes taps[Taps];
  for (int t = 0; t < Taps; ++t) taps[t] = from[t * from_step];
  for (int i = 0; i + 1 < Size; ++i) {
    WeightLanes result;
    for (int c = 0; c < kPanelWidth; ++c) {
      float value = taps[Taps - 1][c];
      for (int t = Taps - 2; t >= 0; --t) value = value * kPoints[i] + taps[t][c];
      result[c] = value * kScales[Size - 4][i];
    }
    to[i * to_step] = result;
  }
  to[(Size - 1) * to_step] = taps[Taps - 1];
}

template <int Size, int Taps>
void TransformKernelSquare(const WeightLanes* kernel, WeightLanes* transformed) {
  WeightLanes half[Size * Taps];
  for (int x = 0; x < Taps; ++x) TransformKernelLine<Size, Taps>(kernel + x, Taps, half + x, Taps);
  for (int y = 0; y < Size; ++y) {
    TransformKernelLine<Size, Taps>(half + y * Taps, 1, transformed + y * Size, 1);
  }
}

// Estimates of the time for one image, in vector instructions.
class WinogradCosts {
 public:
  WinogradCosts(const FilterShape& shape, FilterHints hints)
      : shape_(shape), lanes_(ActiveTiles().lanes) {
    // Networks have many channels where they have few pixels.
    const double guess = 7 * 512 / std::sqrt(static_cast<double>(shape.inputs * shape.outputs));
    for (const int axis : {1, 2}) {
      const int64_t known = DivideRoundingUp(hints.input[axis], shape.stride[axis]);
      sides_[axis - 1] = known > 0 ? known : std::lround(guess);
    }
  }

  double Direct(const MatrixTiles& tiles) const {
    return Product(tiles, static_cast<double>(sides_[0] * sides_[1]), shape_.depth()) +
           Fetch(tiles, shape_.depth());
  }

  double Of(const WinogradForm& form) const {
    const auto squares = static_cast<double>(form.Squares(sides_[0]) * form.Squares(sides_[1]));
    const double vectors = form.phases() * Vectors(shape_.inputs) + Vectors(shape_.outputs);
    double cost = squares * (form.positions() * vectors * form.size() * 0.7 + 60 * form.phases());
    int64_t depth = 0;
    for (int position = 0; position < form.positions(); ++position) {
      const auto [begin, end] = form.PhasesAt(position);
      cost += Product(*form.tiles, squares, (end - begin) * shape_.inputs);
      depth += (end - begin) * shape_.inputs;
    }
    return cost + Fetch(*form.tiles, depth);
  }

 private:
  double Vectors(int64_t floats) const {
    return static_cast<double>(DivideRoundingUp(floats, lanes_));
  }

  // Fetching a weight costs much the same whatever the vectors' width, so the wider they are, the
  // more rows it takes to pay for Winograd's greater number of weights.
  double Fetch(const MatrixTiles& tiles, int64_t depth) const {
    const int64_t bytes = depth * shape_.outputs * tiles.weight_bytes;
    // A fixed size, since a network's answers should not depend on the caches.
    return static_cast<double>(bytes) * (bytes <= (1 << 20) ? 0.075 : 0.15);
  }

  double Product(const MatrixTiles& tiles, double rows, int64_t depth) const {
    const double rate = tiles.precision == Precision::kBfloat16  ? 4
                        : tiles.precision == Precision::kFloat16 ? 2
                                                                 : 1;
    const double ending = tiles.precision == Precision::kFloat32 ? 1.5 : 4;
    // A lone row waits for its weights, and takes as long as two.
    return std::max(rows, 2.0) * Vectors(shape_.outputs) *
           (static_cast<double>(depth) / rate + ending);
  }

  const FilterShape& shape_;
  int64_t lanes_;
  std::array<int64_t, 2> sides_;
};

}  // namespace

// In this order, the phases that a position needs follow each other.
WinogradForm::Phase WinogradForm::phase(int index) const {
  constexpr std::array<Phase, kMaxWinogradPhases> kOrder = {{{0, 1}, {0, 0}, {1, 0}, {1, 1}}};
  return stride == 1 ? Phase{0, 0} : kOrder[index];
}

WinogradForm::Phases WinogradForm::PhasesAt(int position) const {
  if (stride == 1 || kernel % 2 == 0) return {0, phases()};
  const bool is_bottom = position / size() == size() - 1;
  const bool is_right = position % size() == size() - 1;
  return {is_right ? 1 : 0, is_bottom ? 2 : is_right ? 3 : 4};
}

void WinogradForm::TransformKernel(const Lanes* kernel, Lanes* transformed) const {
  if (size() == 4) return TransformKernelSquare<4, 3>(kernel, transformed);
  if (size() == 5) return TransformKernelSquare<5, 2>(kernel, transformed);
  return (taps() == 3 ? TransformKernelSquare<6, 3> : TransformKernelSquare<6, 4>)(kernel,
                                                                                   transformed);
}

std::optional<WinogradForm> ChooseWinogradForm(const FilterShape& shape, FilterHints hints) {
  const int64_t kernel = shape.kernel[2];
  const int64_t stride = shape.stride[2];
  const int64_t dilation = stride == 1 ? std::min<int64_t>(shape.dilation[2], 64) : 1;
  const bool suits = hints.packs_once && hints.is_planar && shape.groups == 1 && stride <= 2 &&
                     shape.kernel == Extent3{1, kernel, kernel} &&
                     shape.stride == Extent3{1, stride, stride} &&
                     shape.dilation == Extent3{1, dilation, dilation};
  const int64_t depth = stride * stride * shape.inputs;
  if (!suits || std::min(depth, shape.outputs) < 8 ||
      std::max(depth, shape.outputs) > kMaxWinogradChannels) {
    return std::nullopt;
  }
  const TileSet& set = ActiveTiles();
  // The transforms magnify rounding errors, which bfloat16 has too few bits for.
  const bool in_halves = hints.precision == Precision::kFloat16 && shape.inputs % 4 == 0;
  const MatrixTiles& tiles =
      FloatTiles(in_halves ? hints.precision : Precision::kFloat32, shape.inputs, shape.outputs);
  const WinogradCosts costs(shape, hints);
  // In float16 they cost a digit of three, which a small gain is not worth.
  double least = (in_halves ? 0.75 : 0.9) *
                 costs.Direct(FloatTiles(hints.precision, shape.depth(), shape.outputs));
  std::optional<WinogradForm> best;
  for (const WinogradTiles& transforms : set.winograd) {
    if (transforms.size - transforms.side + 1 != DivideRoundingUp(kernel, stride)) continue;
    const WinogradForm form = {&transforms, &tiles, static_cast<int>(kernel),
                               static_cast<int>(stride), static_cast<int>(dilation)};
    if (const double cost = costs.Of(form); cost < least)
      std::tie(least, best) = std::pair(cost, form);
  }
  return best;
}

}  // namespace tenon
