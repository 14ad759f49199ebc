// The plan of one stage for one set of shapes: a flat list of prepared calls, and where each of
// their operands lies. It never changes, so any number of runs share it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/exec/program.h"

namespace tenon {

// A value between stages.
struct LiveValue {
  TensorInfo info;
  std::span<const std::byte> bytes;  // Padded.
  Buffer owner;     // Set if the run allocated the bytes, so that it can give them away.
  Buffer constant;  // Set if they are a plan's, which may be evicted meanwhile.

  static LiveValue Of(const OwnedTensor& tensor) {
    return {tensor.info(), tensor.bytes(), tensor.buffer()};
  }
};

// An offset from one of a run's bases: nothing, the arena, then each value that the stage is
// handed, then each block that it hands on.
struct Location {
  static constexpr int kAbsolute = 0;
  static constexpr int kArena = 1;
  static constexpr int kFirstImport = 2;

  int base = kAbsolute;
  uintptr_t offset = 0;
};

struct Step {
  const Node* node = nullptr;
  Kernel kernel;
  std::vector<Location> operands;  // The inputs, then the outputs.
  size_t scratch_offset = 0;
  TensorInfo result;  // Of the first output, for profiles.
  int64_t multiply_adds = 0;
};

struct Stage {
  struct Export {
    TensorInfo info;
    size_t size = 0;
    Location location;
    std::optional<OwnedTensor> constant;
  };

  // Memory for results that outlive the stage.
  struct Block {
    size_t size = 0;
    // The export that is the whole block, if no step reads it: the caller's memory can stand in.
    std::optional<size_t> direct_export;
  };

  std::string key;
  std::vector<Step> steps;
  size_t arena_size = 0;
  size_t table_bytes = 0;
  size_t max_operands = 0;
  std::vector<Block> blocks;
  std::vector<OwnedTensor> constants;  // Folded for these shapes.

  // The graph's outputs if there is no `next`. Else its values, in order.
  std::vector<Export> exports;
  std::optional<Boundary> next;
  // Set where the node at `next` is data-dependent: what is live once it has run.
  std::optional<Boundary> after_dynamic;

  // Roughly what it takes to keep.
  size_t Footprint() const;
};

// Spells out all that the plan of a stage depends on.
void WriteStageKey(const Program& program, const Boundary& start, std::span<const LiveValue> values,
                   std::string& key);

// The limit is the run's. Here it bounds what planning itself may cost.
absl::StatusOr<Stage> PlanStage(const Program& program, const Boundary& start,
                                std::span<const LiveValue> values, size_t memory_limit);

}  // namespace tenon
