// The runtime's whole public face.
//
//   Runtime runtime;
//   NetworkId id = *runtime.LoadNetwork("model.onnx");
//   std::shared_ptr<const Network> network = *runtime.GetNetwork(id);
//   InputTensors inputs = *MakeInputTensors(network->inputs(), {image});
//   OutputTensors outputs = MakeOutputTensors(network->outputs());
//   absl::Status status = runtime.EnqueueWorkload(id, inputs, outputs);
//
// Any number of threads may call a Runtime, and run one Network, at once. Each run has its own
// memory and starts from the model's initial state.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/memory_budget.h"
#include "runtime/base/precision.h"
#include "runtime/base/run_options.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/binding.h"

namespace tenon {

class Execution;
class Executor;

using NetworkId = int64_t;

// The pointers may be null, and must outlive the runtime, its networks and their outputs.
struct RuntimeOptions {
  // Its idle workers help with each run's operators.
  ThreadPool* pool = nullptr;
  // Charged for networks as they load and while they live, for arenas, and for allocated outputs.
  MemoryBudget* budget = nullptr;
  // Float32 stands in for one that is not available; see IsAvailable.
  Precision precision = Precision::kFloat32;
};

// One run of a network, which its owner advances an operator at a time, on any thread. Dropping it
// abandons the run.
class Workload {
 public:
  Workload(Workload&&) noexcept;
  Workload& operator=(Workload&&) noexcept;
  ~Workload();

  // Runs the next operator. After an error, or once done(), it must not be called again.
  absl::Status Step();
  bool done() const;
  // Steps to the end.
  absl::Status Finish();

 private:
  friend class Network;
  explicit Workload(Executor& executor);

  Executor* executor_;
  std::unique_ptr<Execution> execution_;
};

// A loaded model. It holds nothing of its file, and a handle keeps it usable after UnloadNetwork.
class Network {
 public:
  // `path` is a .tflite or .onnx file. Errors name the cause, never the path.
  static absl::StatusOr<std::shared_ptr<const Network>> Load(const std::string& path,
                                                             const RuntimeOptions& options = {});
  ~Network();

  // "tflite" or "onnx".
  absl::string_view format() const;
  // In the file's order.
  std::span<const BindingInfo> inputs() const;
  std::span<const BindingInfo> outputs() const;
  // The other files that its weights came from, relative to the model's folder.
  std::span<const std::string> external_files() const;
  // Weights, and the arenas kept for later runs.
  size_t memory_bytes() const;

  // Whether every input and output has a dynamic first axis, and the graph proves that output row
  // i depends on input row i alone. If so, requests can be joined along that axis and split after.
  bool has_independent_rows() const;

  // Every input is needed; `outputs` may name any of them. The network and both lists, with the
  // memory that they view, must stay in place until the workload is gone.
  absl::StatusOr<Workload> Start(const InputTensors& inputs, OutputTensors& outputs,
                                 const RunOptions& options = {}) const;
  // Starts a workload and finishes it.
  absl::Status Run(const InputTensors& inputs, OutputTensors& outputs,
                   const RunOptions& options = {}) const;

 private:
  struct State;
  explicit Network(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Networks by id.
class Runtime {
 public:
  explicit Runtime(RuntimeOptions options = {}) : options_(options) {}

  absl::StatusOr<NetworkId> LoadNetwork(const std::string& path);
  absl::StatusOr<std::shared_ptr<const Network>> GetNetwork(NetworkId id) const;
  // Returns when the outputs are written.
  absl::Status EnqueueWorkload(NetworkId id, const InputTensors& inputs, OutputTensors& outputs,
                               const RunOptions& options = {}) const;
  // Runs in progress finish first; the memory goes with the last of them.
  absl::Status UnloadNetwork(NetworkId id);

 private:
  const RuntimeOptions options_;
  mutable std::mutex mutex_;
  std::map<NetworkId, std::shared_ptr<const Network>> networks_;
  NetworkId next_id_ = 1;
};

// What a model file holds, even if it cannot be loaded.
struct ModelReport {
  std::string format;
  std::vector<BindingInfo> inputs;
  std::vector<BindingInfo> outputs;
  // The file's own operators, by name.
  std::map<std::string, int64_t> operator_counts;
  // Why LoadNetwork would fail, listing all that is unsupported. If so, the rest is empty.
  absl::Status loadable;

  std::map<std::string, int64_t> optimized_operator_counts;
  size_t weight_bytes = 0;
  // For one run at the shapes given. Empty where those do not settle every shape inside.
  std::optional<int64_t> multiply_adds;
  std::optional<size_t> run_bytes;
  // The optimised graph in Graphviz's language.
  std::string dot;
};

// `shapes` gives inputs' shapes by name; any other dynamic dimension counts as 1.
absl::StatusOr<ModelReport> InspectModel(const std::string& path,
                                         const std::map<std::string, TensorShape>& shapes = {});

// The operators that can be loaded, as the Markdown of docs/operators.md.
std::string DescribeSupportedOperators();

}  // namespace tenon
