// Maximum and average pooling, channels-last. Each row of the output is cut, once, into runs of
// windows that overlap the input alike, so that the loops never test for an edge.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/kernels/vector/loops.h"

namespace tenon {

class ThreadPool;

// The cells of one window, along one axis, that lie inside the input.
struct PoolSpan {
  int64_t first = 0;
  int64_t count = 1;
  int64_t divisor = 1;  // This axis's share of what an average divides by.
};

struct PoolAxis {
  int64_t input = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  std::vector<PoolSpan> spans = {PoolSpan()};  // One for each output.
};

class Pooling {
 public:
  // For up to three axes, and an output that is not empty.
  Pooling(int64_t batch, std::vector<PoolAxis> axes, int64_t channels);
  // Roughly, for an output of this shape, with the copy that is made on the way.
  static double TableBytes(std::span<const int64_t> shape);

  // For float32, int8, uint8 and int16.
  void Max(DataType type, const void* x, void* y, ThreadPool* pool) const;
  // Also gives the position in x of each window's first maximum, or -1 for a window without cells.
  void Max(DataType type, const void* x, void* y, int64_t* positions, ThreadPool* pool) const;
  // Both sides are float32, or both are int8 or int16.
  void Average(const CodeScale& from, const void* x, const CodeScale& to, void* y,
               ThreadPool* pool) const;

 private:
  // Windows that follow each other along the last axis, or some channels of a single one.
  struct Run {
    int64_t output;
    int64_t windows;
    int64_t first_channel;
    int64_t channels;
  };
  // Positions are in elements.
  using Visitor = absl::FunctionRef<void(int64_t input, int64_t output, const Windows& windows,
                                         double divisor)>;

  void ForEachRun(ThreadPool* pool, Visitor visit) const;
  template <typename T>
  void MaxWithPositions(const void* x, void* y, int64_t* positions, ThreadPool* pool) const;

  const VectorLoops* loops_ = &ActiveLoops();
  std::vector<PoolAxis> axes_;  // Always three.
  int64_t channels_;
  int64_t rows_;
  std::array<int64_t, 3> cell_steps_ = {};
  std::vector<Run> runs_;
  int64_t run_cycles_;
};

}  // namespace tenon
