// The innermost loops of the products: all that differs between instruction sets.
//
// Tiles work on lanes. A lane is a group of elements that lie next to each other along the depth
// and are multiplied at once: mostly one float, two int16, or four or eight int8.
// A tile may read a vector past the end of anything, and writes only the results asked for.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/base/precision.h"
#include "runtime/kernels/dynamic_range.h"
#include "runtime/kernels/easy_scale.h"
#include "runtime/tensor/data_type.h"

namespace tenon {

inline constexpr int kPanelWidth = 16;
inline constexpr int kMaxSpan = 4;  // The most panels that one tile covers.
inline constexpr int kMaxTileHeight = 8;
inline constexpr int kLinePositions = 8;
inline constexpr int kLineOutputs = 4;

// The last step to int8 codes: add the zero point, and clamp.
struct CodeRange {
  int16_t zero_point = 0;
  int8_t low = -128;
  int8_t high = 127;
  // The sums are scaled as easy_scale.h describes, which adds the zero point too.
  bool is_easy = false;
  // Saturating will not do for easy codes: the bounds are tighter, or a value may reach 2^15.
  bool clamps = false;
};

// Where a tile's sums start and what becomes of them. Floats are clamped. Integers are scaled to
// int8 codes if there are multipliers, and else stored as they are.
struct TileOutput {
  std::byte* data;
  int64_t stride;                // Bytes from one row to the next.
  const std::byte* offsets;      // A float or an int32 for each column.
  const std::byte* multipliers;  // See TileSet::fixed_point.
  float low;
  float high;
  CodeRange codes;
  const std::byte* addend;      // If not null, floats laid out like `data`, added before the clamp.
  const std::byte* intercepts;  // A float for each column, if the codes are easy.
};

// A matrix given by pointers, so that it can be a convolution's patches. Each row is made of
// segments; segment s of row r is at pointers[s * stride + r]. Valid pointers follow the last row
// to fill a tile.
struct Patches {
  const std::byte* const* pointers;
  int64_t stride;
  int64_t rows;
  int64_t segments;
};

// All rows times one panel of weights, which is laid out as [segment][lane][column].
struct MatrixTileArgs {
  Patches patches;
  int64_t first_lane;  // Of each segment.
  int64_t lanes;
  // If not 0, only so many of the last lane's floats count. The rest could be NaN, which would
  // outlive their weights of 0.
  int64_t last_lane_floats;
  const std::byte* weights;
  int64_t panel_bytes;  // From these weights to the next panel's.
  int64_t columns;
  const int32_t* row_terms;  // If not null, taken off each row's integer sums.
  TileOutput output;
};
using MatrixTile = void (*)(const MatrixTileArgs&);

struct PanelTile {
  int width = 0;
  int height = 0;
  MatrixTile run = nullptr;
};

struct MatrixTiles {
  const char* name = nullptr;
  int group = 1;  // Elements in a lane.
  int input_bytes = 4;
  int weight_bytes = 4;
  int input_shift = 0;                        // Added to each input before it is multiplied.
  std::array<PanelTile, 3> panels;            // kPanelWidth, then each half as wide, if present.
  std::array<PanelTile, kMaxSpan - 1> spans;  // Over 2, 3 and 4 panels. Optional.
  MatrixTile row = nullptr;                   // One row by kMaxSpan panels. Optional.
  MatrixTile column = nullptr;  // One column, with vectors along the depth. Gives no codes.
  // If present, panel tiles read one segment in which rows 2i and 2i + 1 alternate lane by lane.
  // This makes it from segments of `size` elements, of which several must be whole lanes.
  void (*pair_rows)(const Patches&, int64_t size, std::byte* pairs, int64_t stride) = nullptr;
  // What pair_rows rounds floats to. If that is 16 bits, `shorten` does so to 8 weights at a time.
  Precision precision = Precision::kFloat32;
  void (*shorten)(const float* values, int64_t count, std::byte* to) = nullptr;
};

// One row of outputs. The inputs are rows of [pixel][channel] lanes, and the weights are
// [block of channels][input row][kernel column][channel].
struct DepthwiseTileArgs {
  const std::byte* const* rows;  // Null ones are left out.
  int64_t row_count;
  int64_t row_bytes;  // Lanes outside them read as `padding`.
  uint32_t padding;
  int64_t first;       // The offset of the first pixel's first tap.
  int64_t pixel_step;  // Bytes of input between outputs.
  int64_t tap_step;
  int64_t kernel_width;
  int64_t pixels;
  int64_t channels;
  const std::byte* weights;
  TileOutput output;
};
using DepthwiseTile = void (*)(const DepthwiseTileArgs&);

// A rectangle of a 3 x 3 filter's outputs, floats or easy codes, from rows as they are in the
// image. The weights are as above, with one more block, of the last channels, for a ragged end.
struct SlidingTileArgs {
  const std::byte* const* rows;  // Each at its first pixel that is no padding.
  int64_t height;
  int64_t pixels;
  int64_t channels;
  bool pads_left;  // By one column.
  bool pads_right;
  bool has_weight_zero;
  uint32_t padding;
  const std::byte* weights;
  int64_t row_stride;  // Of the output.
  TileOutput output;
};
using SlidingTile = void (*)(const SlidingTileArgs&);

// Makes `count` lanes, rounded up to 64, from the same element of each of a group of rows.
using InterleaveRows = void (*)(const std::byte* const* rows, int64_t count, std::byte* lanes);

struct DepthwiseTiles {
  const char* name = nullptr;
  int group = 1;     // Kernel rows in a lane.
  int channels = 8;  // In a block.
  int input_shift = 0;
  DepthwiseTile any = nullptr;
  // These share loads between pixels: [kernel width 3 or 5][stride 1 or 2], with no dilation.
  std::array<std::array<DepthwiseTile, 2>, 2> dense = {};
  InterleaveRows from_int8 = nullptr;
  InterleaveRows from_int16 = nullptr;
  std::array<SlidingTile, 2> sliding = {};  // For strides of 1 and 2. Optional.
};

// Turns integer sums into any output, where a tile cannot do so itself:
//   (sum - input zero * weight_sum - weight_zero * row_sum) * input scale * scale + bias
struct FinishArgs {
  const std::byte* sums;
  int64_t sums_stride;
  bool is_real;  // The sums are floats, and the zero points' terms are already off them.
  int64_t rows;
  int64_t columns;
  const DynamicScale* inputs;
  bool scale_per_row;
  const int32_t* row_sums;  // May be null.
  const int32_t* weight_sums;
  const int32_t* weight_zeros;
  const float* scales;
  const float* bias;
  DataType type;
  TileOutput output;
};

// The part of a square that is inside the output.
struct WinogradSquare {
  int height;
  int width;
  int64_t pixel_step;  // In bytes, as TileOutput::stride is for rows.
};

// Winograd's transforms between a square of `side` outputs and the `size` x `size` positions, on
// all channels. Position p is at `transformed + p * step`.
struct WinogradTiles {
  int size = 0;
  int side = 0;
  // Reads a cell at each of the `offsets`, which are in bytes from `base`.
  void (*input)(uintptr_t base, const uintptr_t* offsets, int64_t channels, float* transformed,
                int64_t step) = nullptr;
  void (*output)(const float* transformed, int64_t step, int64_t channels, WinogradSquare square,
                 const TileOutput& output) = nullptr;
};

struct TileSet {
  MatrixTiles floats;
  MatrixTiles pairs;       // Int16 by int16.
  MatrixTiles bytes;       // The best for int8 weights.
  MatrixTiles deep_bytes;  // If present, better still for large matrices.
  // Optional, from the narrowest. Each has one panel tile, for all the columns of a product.
  std::array<MatrixTiles, 3> narrow_floats;
  std::array<MatrixTiles, 3> narrow_bytes;
  MatrixTiles bfloats;  // For floats at these precisions, where they are available.
  MatrixTiles halves;
  DepthwiseTiles depthwise_floats;
  DepthwiseTiles depthwise_pairs;
  DepthwiseTiles depthwise_bytes;  // Optional.
  // Whether a multiplier, which is between -1 and 1, is an int32 over 2^31 or else a float. Such
  // tiles also take easy codes, whose multipliers are floats.
  bool fixed_point = false;
  int lanes = 4;  // In a vector.

  // Join the segments, of `size` bytes each, into rows; `widen` makes int8 into int16 too. They
  // may write 32 bytes too many.
  void (*gather)(const Patches&, int64_t size, std::byte* rows, int64_t stride) = nullptr;
  void (*widen)(const Patches&, int64_t size, std::byte* rows, int64_t stride) = nullptr;
  void (*finish)(const FinishArgs&) = nullptr;
  // Extends [low, high] over the values that are not NaN.
  void (*extend_range)(const float* values, int64_t count, float& low, float& high) = nullptr;
  void (*quantize)(const float* values, int64_t count, DynamicScale, int8_t* codes) = nullptr;
  std::array<WinogradTiles, 4> winograd;
  // The same for F(4, 5) along one axis, on cells of `count` floats. Null cells hold zeros.
  void (*line_input)(const float* const* cells, int64_t count, float* transformed,
                     int64_t step) = nullptr;
  void (*line_output)(const float* transformed, int64_t step, int64_t count, int64_t cells,
                      const TileOutput& output) = nullptr;
};

// Those of ActiveIsa().
const TileSet& ActiveTiles();

// Each may be called only on a CPU that has its instructions.
TileSet PortableTiles();
TileSet Avx2Tiles();
TileSet Avx512Tiles();
TileSet NeonTiles();
TileSet DotprodTiles();
TileSet I8mmTiles();
MatrixTiles Bfloat16Tiles();
MatrixTiles Float16Tiles();

// Copies the part of a tile that is inside the output.
void CopyTileRows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                  int64_t rows, int64_t bytes);

}  // namespace tenon

// Functions defined between these may use more instructions than the rest of the program. Include
// only the -inl.h files there: all that they define is local, so the linker cannot pick it for
// other callers, as it could an inline function of an ordinary header.
#define TENON_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define TENON_BEGIN_TARGET(features) \
  TENON_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TENON_END_TARGET TENON_PRAGMA(clang attribute pop)
#else
#define TENON_BEGIN_TARGET(features) \
  TENON_PRAGMA(GCC push_options) TENON_PRAGMA(GCC target(features))
#define TENON_END_TARGET TENON_PRAGMA(GCC pop_options)
#endif
