// Runs one network's program for any number of threads at once.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "runtime/exec/frame.h"

namespace tenon {

class Executor;

// One run, from the caller's inputs to the caller's outputs.
class Execution {
 public:
  Execution(PlanCache& plans, ThreadPool* pool, MemoryBudget* budget) : run_(plans, pool, budget) {}

  // `inputs` holds each of the program's once, and all ids are valid.
  absl::Status Start(const Program& program, const InputTensors& inputs, OutputTensors& outputs,
                     const RunOptions& options);
  absl::Status Step();
  bool done() const { return frame_.done(); }

 private:
  friend class Executor;

  absl::Status Deliver(OutputTensor& output);

  Run run_;
  Frame frame_{run_};
  OutputTensors* outputs_ = nullptr;
};

class Executor {
 public:
  Executor(ThreadPool* pool, MemoryBudget* budget) : pool_(pool), budget_(budget) {}
  ~Executor();

  // Executions are kept between runs, with their arenas, and mostly go back to the same thread.
  std::unique_ptr<Execution> Acquire();
  void Release(std::unique_ptr<Execution> execution);

  // In the arenas of executions that are not in use.
  size_t idle_bytes() const { return idle_bytes_.load(std::memory_order_relaxed); }

 private:
  struct alignas(kAlignment) Slot {
    std::atomic<Execution*> idle = nullptr;
  };
  Slot& SlotNear(size_t distance);

  ThreadPool* const pool_;
  MemoryBudget* const budget_;
  PlanCache plans_;
  std::array<Slot, 64> slots_;
  std::atomic<size_t> idle_bytes_ = 0;
};

}  // namespace tenon
