// The three ways to resize. Each takes the taps of the axes that change, and shapes that are not
// empty.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/kernels/vector/loops.h"
#include "runtime/kernels/vector/taps.h"
#include "runtime/tensor/tensor_info.h"

namespace tenon {

class ThreadPool;

// Copies elements of any type, in one pass.
class NearestResampler {
 public:
  NearestResampler(const TensorInfo& input, std::vector<AxisTaps> axes);
  void Run(const void* x, void* y, ThreadPool* pool) const;

 private:
  int64_t SourceRow(int64_t row) const;

  // A row runs along the last axis that changes, and is made of blocks that are copied whole.
  std::vector<AxisTaps> outer_;  // Every axis before it. One that stays the same has no sources.
  AxisTaps along_;
  size_t block_;
  int64_t rows_ = 1;
};

// Two taps on each of two neighbouring axes, in float32 or int8, in one pass. An input row is
// stretched once, and stays in the cache for all the output rows that are mixed from it.
class BilinearResampler {
 public:
  // Empty if the job is not of that form.
  static std::optional<BilinearResampler> Create(const TensorShape& shape,
                                                 const std::vector<AxisTaps>& axes,
                                                 const CodeScale& from, const CodeScale& to);
  void Run(const void* x, void* y, ThreadPool* pool) const;

 private:
  BilinearResampler() = default;
  // For output rows [begin, end) and `count` columns from `column` on.
  void RunStrip(const std::byte* x, std::byte* y, int64_t begin, int64_t end, int64_t column,
                int64_t count) const;

  const VectorLoops* loops_ = &ActiveLoops();
  bool codes_ = false;
  int64_t images_ = 1;
  int64_t input_height_ = 1;
  int64_t input_row_size_ = 1;
  int64_t channels_ = 1;
  std::vector<PixelPair> rows_;
  std::vector<PixelPair> columns_;
};

// Any taps, on float32 or 8- or 16-bit codes: a pass in float32 for each axis, in the order given.
class SeparableResampler {
 public:
  SeparableResampler(TensorShape shape, std::vector<AxisTaps> axes, const CodeScale& from,
                     const CodeScale& to, float outside);

  size_t scratch_bytes() const { return 2 * stage_bytes_; }
  void Run(const void* x, void* y, std::byte* scratch, ThreadPool* pool) const;

 private:
  struct Pass {
    AxisTaps taps;
    int64_t outer;
    int64_t inner;
  };
  void RunPass(const Pass& pass, const float* x, float* y, ThreadPool* pool) const;

  const VectorLoops* loops_ = &ActiveLoops();
  CodeScale from_;
  CodeScale to_;
  float outside_;
  int64_t input_size_;
  int64_t output_size_;
  std::vector<Pass> passes_;
  size_t stage_bytes_;
};

}  // namespace tenon
