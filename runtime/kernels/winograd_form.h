// Which of Winograd's methods suits a square convolution, and what it does to the weights.
//
// A stride of 2 is first turned into a stride of 1 on four times the channels: the image's four
// phases, each with half the taps on either axis. A dilation just spreads a square's cells apart.
#pragma once

#include <array>
#include <optional>

#include "runtime/kernels/filter.h"
#include "runtime/kernels/tiles.h"

namespace tenon {

inline constexpr int kMaxWinogradSize = 6;
inline constexpr int kMaxWinogradPositions = kMaxWinogradSize * kMaxWinogradSize;
inline constexpr int kMaxWinogradPhases = 4;
inline constexpr int64_t kMaxWinogradChannels = 2048;

struct WinogradForm {
  // The offset of a phase's cells, and of its taps.
  struct Phase {
    int y, x;
  };
  struct Phases {
    int begin, end;
  };
  using Lanes = std::array<float, kPanelWidth>;

  int size() const { return transforms->size; }
  int side() const { return transforms->side; }
  int taps() const { return size() - side() + 1; }  // Of a phase, on each axis.
  int positions() const { return size() * size(); }
  int phases() const { return stride * stride; }
  Phase phase(int index) const;
  // Along an axis of `outputs`. With a dilation, that many squares at a time are interleaved.
  int64_t Squares(int64_t outputs) const {
    const int64_t span = int64_t{side()} * dilation;
    return outputs / span * dilation + std::min<int64_t>(outputs % span, dilation);
  }
  int64_t FirstOutput(int64_t square) const {
    return dilation == 1 ? square * side()
                         : square / dilation * dilation * side() + square % dilation;
  }
  // Those that have weights at a position. An odd kernel's later phases lack their last tap, which
  // is all that the last position of an axis sees.
  Phases PhasesAt(int position) const;

  // From taps() x taps() weights of each of a panel's columns to those of each position.
  void TransformKernel(const Lanes* kernel, Lanes* transformed) const;

  const WinogradTiles* transforms;
  const MatrixTiles* tiles;
  int kernel;
  int stride;
  int dilation;
};

// Nothing if direct sums would be about as fast.
std::optional<WinogradForm> ChooseWinogradForm(const FilterShape& shape, FilterHints hints);

}  // namespace tenon
