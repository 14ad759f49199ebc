#include <malloc.h>

#include <algorithm>

#include "runtime/exec/executor.h"
#include "runtime/load.h"
#include "runtime/runtime.h"

namespace tenon {
namespace {

absl::Status CheckInputs(std::span<const BindingInfo> bindings, const InputTensors& inputs) {
  absl::InlinedVector<bool, 64> given(bindings.size());
  for (const auto& [id, tensor] : inputs) {
    if (id < 0 || id >= bindings.size()) return Invalid("there is no input with binding id ", id);
    if (std::exchange(given[id], true))
      return Invalid("input '", bindings[id].name, "' is given twice");
    TENON_RETURN_IF_ERROR(Within(bindings[id].CheckAccepts(tensor.info()), "input"));
  }
  for (const BindingInfo& binding : bindings) {
    if (!given[binding.id]) return Invalid("input '", binding.name, "' is missing");
  }
  return absl::OkStatus();
}

}  // namespace

struct Network::State {
  absl::string_view format;
  LoadedModel model;
  Executor executor;
  std::vector<std::string> external_files;
};

Workload::Workload(Executor& executor) : executor_(&executor), execution_(executor.Acquire()) {}
Workload::Workload(Workload&&) noexcept = default;

Workload& Workload::operator=(Workload&& other) noexcept {
  std::swap(executor_, other.executor_);
  std::swap(execution_, other.execution_);
  return *this;
}

Workload::~Workload() {
  if (execution_) executor_->Release(std::move(execution_));
}

absl::Status Workload::Step() { return execution_->Step(); }

bool Workload::done() const { return execution_->done(); }

absl::Status Workload::Finish() {
  while (!done()) TENON_RETURN_IF_ERROR(Step());
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Network>> Network::Load(const std::string& path,
                                                             const RuntimeOptions& options) {
  TENON_ASSIGN_OR_RETURN(ModelFile file, ImportFile(path, options.budget));
  std::vector<std::string> external_files = std::move(file.model.external_files);
  TENON_ASSIGN_OR_RETURN(LoadedModel model,
                         Compile(std::move(file.model), options.budget, options.precision));
  malloc_trim(0);  // The originals lay between the packed weights, so freeing them was not enough.
  std::unique_ptr<State> state(new State{file.format, std::move(model),
                                         Executor(options.pool, options.budget),
                                         std::move(external_files)});
  return std::shared_ptr<const Network>(new Network(std::move(state)));
}

Network::Network(std::unique_ptr<State> state) : state_(std::move(state)) {}
Network::~Network() = default;

absl::string_view Network::format() const { return state_->format; }
std::span<const BindingInfo> Network::inputs() const { return state_->model.inputs; }
std::span<const BindingInfo> Network::outputs() const { return state_->model.outputs; }
std::span<const std::string> Network::external_files() const { return state_->external_files; }
bool Network::has_independent_rows() const { return state_->model.has_independent_rows; }

size_t Network::memory_bytes() const {
  return state_->model.weight_bytes + state_->executor.idle_bytes();
}

absl::StatusOr<Workload> Network::Start(const InputTensors& inputs, OutputTensors& outputs,
                                        const RunOptions& options) const {
  TENON_RETURN_IF_ERROR(CheckInputs(this->inputs(), inputs));
  for (const OutputTensor& output : outputs) {
    if (output.id < 0 || output.id >= this->outputs().size()) {
      return Invalid("there is no output with binding id ", output.id);
    }
  }
  Workload workload(state_->executor);
  TENON_RETURN_IF_ERROR(
      workload.execution_->Start(*state_->model.program, inputs, outputs, options));
  return workload;
}

absl::Status Network::Run(const InputTensors& inputs, OutputTensors& outputs,
                          const RunOptions& options) const {
  TENON_ASSIGN_OR_RETURN(Workload workload, Start(inputs, outputs, options));
  return workload.Finish();
}

}  // namespace tenon
