// Loads and runs a graph that a test has built, as Network does one from a file.
#pragma once

#include <vector>

#include "gmock/gmock.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/pack.h"
#include "runtime/graph/builder.h"
#include "runtime/passes/passes.h"
#include "runtime/tensor/elements.h"
#include "tests/support/op_testing.h"

namespace tenon {

class LoadedGraph {
 public:
  explicit LoadedGraph(Graph graph, MemoryBudget* budget = nullptr)
      : program_(PackProgram(std::move(graph), store_).value()), executor_(nullptr, budget) {}

  absl::Status RunInto(const InputTensors& inputs, OutputTensors& outputs,
                       const RunOptions& options = {}) {
    std::unique_ptr<Execution> execution = executor_.Acquire();
    absl::Status status = execution->Start(*program_, inputs, outputs, options);
    while (status.ok() && !execution->done()) status = execution->Step();
    executor_.Release(std::move(execution));
    return status;
  }

  // The first output.
  absl::StatusOr<OwnedTensor> Run(const std::vector<OwnedTensor>& tensors,
                                  const RunOptions& options = {}) {
    InputTensors inputs;
    for (const OwnedTensor& tensor : tensors) {
      inputs.push_back({static_cast<BindingId>(inputs.size()), tensor});
    }
    OutputTensors outputs(1);
    TENON_RETURN_IF_ERROR(RunInto(inputs, outputs, options));
    return outputs[0].allocated;
  }

 private:
  WeightStore store_;
  std::shared_ptr<const Program> program_;
  Executor executor_;
};

inline ValueId FloatInput(GraphBuilder& b, const TensorShape& shape) {
  return b.Input(Fact::Of({shape, DataType::kFloat32}));
}

inline Graph Finished(GraphBuilder& b, const ValueIds& outputs) {
  return std::move(b).Finish(outputs).value();
}

}  // namespace tenon
