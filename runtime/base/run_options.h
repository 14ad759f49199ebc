// What a caller may ask of one run.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace tenon {

// One operator of the optimised graph, as it ran.
struct OperatorProfile {
  std::string node;    // Its name in the file, where it has one.
  std::string op;      // "Conv"
  std::string kernel;  // "reference" where the operator has no fast kernel for these types.
  std::string output;  // "float32 [1,112,112,32]"
  int64_t multiply_adds = 0;
  std::chrono::nanoseconds time{0};
};

struct RunOptions {
  // Both are looked at between operators, and give DEADLINE_EXCEEDED and CANCELLED.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  const std::atomic<bool>* cancelled = nullptr;
  // Both are checked before allocating, and give RESOURCE_EXHAUSTED. The first covers all that the
  // run holds at once; the second, its outputs together.
  size_t memory_limit = std::numeric_limits<size_t>::max();
  size_t output_limit = std::numeric_limits<size_t>::max();
  // Whether the pool's idle workers may help with its operators.
  bool takes_help = true;
  // If set, each operator is timed and appended.
  std::vector<OperatorProfile>* profile = nullptr;
};

}  // namespace tenon
