// Reduces any set of axes. Neighbouring axes are merged, and each reduced one takes a pass or more.
// A pass reduces pieces of a fixed length, so that a long axis is shared among threads, its
// rounding errors grow slowly, and the result does not depend on how many threads there were.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/kernels/vector/loops.h"

namespace tenon {

class ThreadPool;

// One step of reducing signed integers. Sums and products wrap around.
int64_t CombineIntegers(ReduceKind kind, int64_t total, int64_t value);

class Reduction {
 public:
  struct Options {
    ReduceKind kind = ReduceKind::kSum;
    CodeScale input;
    CodeScale output;
    // Whether the elements are plain integers, which are reduced in int64 starting from `identity`.
    bool integers = false;
    int64_t identity = 0;
  };

  // The output must not be empty.
  Reduction(std::span<const int64_t> shape, const std::vector<bool>& reduced,
            const Options& options);

  size_t scratch_bytes() const { return scratch_bytes_; }
  void Run(const void* x, void* y, std::byte* scratch, ThreadPool* pool) const;

 private:
  // From [outer, size, inner] to [outer, pieces, inner].
  struct Pass {
    int64_t outer;
    int64_t size;
    int64_t inner;
    int64_t piece_size;
    int64_t pieces;
    size_t scratch_offset = 0;
  };

  void AddPasses(int64_t outer, int64_t size, int64_t inner);
  void RunPass(const Pass& pass, const std::byte* x, std::byte* y, ThreadPool* pool) const;
  void FoldReals(const Pass& pass, const std::byte* x, const Lines& lines, float* y) const;
  void FoldIntegers(const Pass& pass, const std::byte* x, const Lines& lines, int64_t* y) const;
  DataType work_type() const { return options_.integers ? DataType::kInt64 : DataType::kFloat32; }
  DataType InputType(const Pass& pass) const {
    return &pass == &passes_.front() ? options_.input.type : work_type();
  }

  const VectorLoops* loops_ = &ActiveLoops();
  Options options_;
  int64_t terms_ = 1;  // Of each result.
  std::vector<Pass> passes_;
  size_t scratch_bytes_ = 0;
};

}  // namespace tenon
