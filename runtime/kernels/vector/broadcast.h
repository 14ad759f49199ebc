// Runs an elementwise loop over operands that broadcast as in NumPy, with threads.
//
// The loop only ever sees contiguous operands of one length. Axes are merged, and the last two are
// cut into blocks of about a thousand elements, several rows if those are short. An operand that is
// not contiguous over a block is spelled out in a buffer, which is kept while it stays the same: a
// scalar or a per-channel vector is spelled out once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/tensor/tensor_info.h"

namespace tenon {

class ThreadPool;

class BroadcastPlan {
 public:
  static constexpr size_t kMaxInputs = 3;
  using Loop = absl::FunctionRef<void(const void* const* inputs, void* y, int64_t n)>;

  // The output must not be empty. `cycles` is a rough cost for each of its elements.
  BroadcastPlan(std::span<const TensorInfo> inputs, const TensorInfo& output, double cycles);

  void Run(const void* const* inputs, void* output, ThreadPool* pool, Loop loop) const;

 private:
  using Offsets = std::array<int64_t, kMaxInputs>;
  struct Axis {
    int64_t size = 1;
    Offsets strides = {};  // In bytes.
  };
  class Expansion;

  void RunFlat(const void* const* inputs, std::byte* output, int64_t begin, int64_t end,
               Loop loop) const;
  void RunBlocks(const void* const* inputs, std::byte* output, int64_t begin, int64_t end,
                 Loop loop) const;
  Offsets PlaneOffsets(int64_t plane) const;

  size_t input_count_;
  Offsets element_sizes_ = {};
  int64_t output_element_size_;
  std::vector<Axis> outer_;  // Innermost first.
  Axis rows_;
  Axis columns_;
  std::array<bool, kMaxInputs> contiguous_ = {};  // Over a block.
  bool flat_ = false;                             // Whether nothing is broadcast.
  int64_t block_rows_;
  int64_t blocks_;
  int64_t block_cycles_;
};

}  // namespace tenon
