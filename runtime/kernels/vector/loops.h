// The innermost loops of the elementwise, reducing, pooling and resizing kernels. They are written
// once on Highway, in the -inl.h files, and compiled for this architecture's vectors (AVX2 and
// AVX-512, or NEON) and as portable code. Blocking and threads are the callers' business.
//
// A loop may read up to one vector past an input's end. It writes nothing past its output unless it
// says so. An elementwise loop may write over its input, and its result for an element does not
// depend on the element's place.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "runtime/kernels/vector/kinds.h"
#include "runtime/tensor/data_type.h"

namespace tenon {

// NaN passes through.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// real = scale * (code - zero_point), for 8- or 16-bit codes. Float32 is its own code.
struct CodeScale {
  DataType type = DataType::kFloat32;
  float scale = 1;
  int32_t zero_point = 0;
};

// (a * a_weight + b * b_weight + bias) >> shift
struct WeightedSum {
  int16_t a_weight = 0;
  int16_t b_weight = 0;
  int32_t bias = 0;
  int shift = 0;
};

// (a - a_zero) * (b - b_zero) * scale, rounded, plus zero_point.
struct CodeProduct {
  int32_t a_zero = 0;
  int32_t b_zero = 0;
  float scale = 1;
  int32_t zero_point = 0;
};

// A row of equal windows. Each is a box of cells, and gives one result for each of the `channels`
// adjacent elements of a cell. Steps are in elements.
struct Windows {
  std::array<int64_t, 3> cells = {1, 1, 1};
  std::array<int64_t, 3> cell_steps = {};
  int64_t channels = 1;
  int64_t count = 1;
  int64_t step = 0;
};

// Gives (the reduction + offset) * factor. Codes can only be summed, and a mean is a sum.
struct Fold {
  ReduceKind kind = ReduceKind::kSum;
  DataType type = DataType::kFloat32;  // Or int8 or int16.
  float offset = 0;
  float factor = 1;
};

// `count` lines of `size` elements. If `step` is 1 they follow each other; else they are columns
// side by side, each with its elements `step` apart.
struct Lines {
  int64_t count = 1;
  int64_t size = 1;
  int64_t step = 1;
};

struct Extreme {
  DataType type = DataType::kFloat32;  // Or bool, int8, uint8, int16 or int32.
  bool largest = true;
  bool last_of_ties = false;
};

// A scale or a bias: none, a value for each column, or values for rows that repeat after `period`.
struct RowFactor {
  const float* columns = nullptr;
  const float* rows = nullptr;
  int64_t period = 1;
};

struct RowNorm {
  int64_t size = 1;
  float epsilon = 0;
  bool center = true;
  RowFactor scale;
  RowFactor bias;
};

// One output pixel between two input pixels, which are given as offsets in elements.
struct PixelPair {
  int32_t first = 0;
  int32_t second = 0;
  float first_weight = 1;
  float second_weight = 0;
  WeightedSum fixed;  // The same weights, for int8.
};

using UnaryLoop = void (*)(const float* x, float* y, int64_t n, float alpha, float beta);
using BinaryLoop = void (*)(const float* a, const float* b, float* y, int64_t n, Bounds bounds);

struct VectorLoops {
  const char* name;

  // Null for a kind that has no loop.
  UnaryLoop (*find_unary)(UnaryKind kind);
  BinaryLoop (*find_binary)(BinaryKind kind);
  UnaryLoop (*find_power)(float exponent);  // The loop takes the exponent as alpha.

  // Whether each element is NaN, or either of two values.
  void (*is_nan)(const float* x, uint8_t* y, int64_t n);
  void (*is_either)(const float* x, uint8_t* y, int64_t n, float first, float second);

  // As the Quantize operator does.
  void (*quantize)(const float* x, void* codes, int64_t n, const CodeScale& scale);
  void (*dequantize)(const void* codes, float* y, int64_t n, const CodeScale& scale);
  // Widens `range` to hold every element but NaN.
  void (*extend_range)(const float* x, int64_t n, Bounds& range);
  void (*flip_sign)(const uint8_t* x, uint8_t* y, int64_t n);
  void (*look_up)(const uint8_t* x, uint8_t* y, int64_t n, const uint8_t* table);
  // Alternates the elements, of 1 or 4 bytes, of 2 or 3 planes that start `step` bytes apart. `n`
  // is each plane's length.
  void (*interleave)(const std::byte* x, int64_t step, int planes, size_t size, std::byte* y,
                     int64_t n);
  // The bounds are codes.
  void (*add_codes)(const int8_t* a, const int8_t* b, int8_t* y, int64_t n, const WeightedSum& sum,
                    Bounds bounds);
  void (*multiply_codes)(const int8_t* a, const int8_t* b, int8_t* y, int64_t n,
                         const CodeProduct& product, Bounds bounds);

  void (*fold_windows)(const void* x, float* y, const Windows& windows, const Fold& fold);
  void (*fold_rows)(const void* x, float* y, int64_t rows, int64_t size, const Fold& fold);
  // For float32, int8, uint8 and int16.
  void (*max_of_windows)(const void* x, void* y, const Windows& windows, DataType type);
  void (*find_extremes)(const void* x, int32_t* indices, const Lines& lines,
                        const Extreme& extreme);
  void (*softmax)(const float* x, float* y, const Lines& lines, float beta, bool logarithm);
  void (*normalize)(const float* x, float* y, int64_t first_row, int64_t end_row,
                    const RowNorm& norm);
  // a + b are the sums of the input, output, forget and candidate gates, `n` of each.
  void (*step_lstm)(const float* a, const float* b, float* cell, float* hidden, int64_t n,
                    Bounds cell_bounds);

  // y = the sum of `count` rows of x, each `n` long, with these weights.
  void (*blend_rows)(const float* x, float* y, int64_t n, const int64_t* rows,
                     const double* weights, int64_t count);
  // These two write up to one vector past their output.
  void (*stretch_floats)(const float* x, float* y, const PixelPair* pixels, int64_t count,
                         int64_t channels);
  void (*stretch_codes)(const int8_t* x, int16_t* y, const PixelPair* pixels, int64_t count,
                        int64_t channels);
  void (*mix_floats)(const float* a, const float* b, float* y, int64_t n, const PixelPair& pair);
  void (*mix_codes)(const int16_t* a, const int16_t* b, int8_t* y, int64_t n,
                    const WeightedSum& sum);
};

extern const VectorLoops kNativeLoops;
extern const VectorLoops kAvx512Loops;
extern const VectorLoops kPortableLoops;

// Those for ActiveIsa().
const VectorLoops& ActiveLoops();

}  // namespace tenon
