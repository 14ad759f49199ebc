#include "server/rpc/inference.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "server/rpc/classification.h"

namespace tenon {
namespace {

absl::StatusOr<const BindingInfo*> BindingNamed(const char* kind,
                                                const std::vector<BindingInfo>& bindings,
                                                const std::string& name) {
  if (name.empty() && bindings.size() == 1) return &bindings.front();
  if (const BindingInfo* found = FindBinding(bindings, name)) return found;
  const auto quote = [](std::string* text, const BindingInfo& binding) {
    absl::StrAppend(text, "'", binding.name, "'");
  };
  return Invalid("the model has no ", kind, " '", name, "'; its ", kind, "s are ",
                 absl::StrJoin(bindings, ", ", quote));
}

absl::StatusOr<OwnedTensor> BindInput(Backend& backend, const Signature& signature,
                                      const BindingInfo& binding, const WireTensor& wire) {
  const auto named = [&](auto&& result) {
    return Within(std::forward<decltype(result)>(result), "'", binding.name, "'");
  };
  if (wire.encoding == WireEncoding::kStrings) {
    return Invalid("'", binding.name, "' expects ", binding.info.ToString(),
                   ", but got BYTES; for .npy files, set the request's parameter 'npy'");
  }
  TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, named(DecodeTensor(wire, &backend.budget)));
  if (wire.encoding == WireEncoding::kNpy) {
    TENON_RETURN_IF_ERROR(named(CheckRank(tensor.rank(), backend.options.wire.rank)));
    TensorInfo declared = binding.info;
    if (!binding.has_rank) declared.shape = tensor.shape();
    TENON_ASSIGN_OR_RETURN(tensor, named(ConvertTensor(tensor, declared, &backend.budget)));
  }
  TENON_RETURN_IF_ERROR(binding.CheckAccepts(tensor.info()));
  if (signature.max_batch_size > 0 && tensor.rank() > 0 &&
      tensor.shape()[0] > signature.max_batch_size) {
    return Invalid("'", binding.name, "' holds a batch of ", tensor.shape()[0],
                   ", but the model's max_batch_size is ", signature.max_batch_size);
  }
  const auto& reshape = signature.input_reshapes[binding.id];
  return reshape ? named(reshape->Apply(tensor)) : std::move(tensor);
}

absl::Status BindInputs(Backend& backend, const Signature& signature,
                        const std::vector<WireTensor>& inputs, Job& job) {
  absl::InlinedVector<bool, 16> bound(signature.inputs.size());
  job.inputs.resize(signature.inputs.size());
  for (const WireTensor& input : inputs) {
    TENON_ASSIGN_OR_RETURN(const auto* binding,
                           BindingNamed("input", signature.inputs, input.name));
    if (std::exchange(bound[binding->id], true)) {
      return Invalid("the input '", binding->name, "' is given twice");
    }
    TENON_ASSIGN_OR_RETURN(job.inputs[binding->id], BindInput(backend, signature, *binding, input));
  }
  for (const BindingInfo& binding : signature.inputs) {
    if (bound[binding.id]) continue;
    return Invalid("the input '", binding.name, "' (", binding.info.ToString(), ") is missing");
  }
  return absl::OkStatus();
}

absl::Status BindOutputs(const Signature& signature, std::vector<WantedOutput>& outputs, Job& job) {
  if (outputs.empty()) {
    for (const BindingInfo& binding : signature.outputs) {
      outputs.push_back({.name = binding.name});
      job.wanted.push_back(binding.id);
    }
    return absl::OkStatus();
  }
  for (const WantedOutput& output : outputs) {
    TENON_ASSIGN_OR_RETURN(const auto* binding,
                           BindingNamed("output", signature.outputs, output.name));
    if (std::ranges::count(job.wanted, binding->id) > 0) {
      return Invalid("the output '", binding->name, "' is asked for twice");
    }
    job.wanted.push_back(binding->id);
  }
  return absl::OkStatus();
}

void SetUrgency(const InferenceRequest& request, const inference::ModelDynamicBatching& config,
                Clock::time_point arrival, Job& job) {
  job.priority = request.priority;
  if (job.priority == 0 ||
      (config.priority_levels() > 0 && job.priority > config.priority_levels())) {
    job.priority = config.default_priority_level();
  }
  if (job.priority == 0) job.priority = std::numeric_limits<uint64_t>::max();

  job.finish_by = AfterMicroseconds(arrival, request.finish_within_microseconds);
  const inference::ModelQueuePolicy& policy = config.default_queue_policy();
  if (policy.timeout_action() == inference::ModelQueuePolicy::REJECT) {
    job.start_by = std::min(AfterMicroseconds(arrival, request.start_within_microseconds),
                            AfterMicroseconds(arrival, policy.default_timeout_microseconds()));
  }
}

absl::StatusOr<WireTensor> EncodeOutput(const Model& model, BindingId id, OwnedTensor tensor,
                                        const WantedOutput& wanted, WireEncoding encoding,
                                        MemoryBudget* budget) {
  if (const auto& reshape = model.signature.output_reshapes[id]) {
    TENON_ASSIGN_OR_RETURN(tensor, reshape->Apply(tensor));
  }
  if (wanted.top_classes == 0) return EncodeTensor(wanted.name, tensor, encoding, budget);
  return Classify(wanted.name, tensor, model.signature.has_batch_axis, wanted.top_classes,
                  model.labels[id], budget);
}

}  // namespace

absl::Status BindRequest(Backend& backend, Clock::time_point arrival, InferenceRequest& request,
                         ModelHandle& model, Job& job) {
  const std::vector<WireTensor> inputs = std::move(request.inputs);
  auto found = backend.repository.catalog().Find(request.model, request.version);
  if (found.ok()) model = std::move(*found);
  TENON_RETURN_IF_ERROR(request.problem);
  TENON_RETURN_IF_ERROR(found.status());
  TENON_RETURN_IF_ERROR(BindOutputs(model->signature, request.outputs, job));
  TENON_RETURN_IF_ERROR(BindInputs(backend, model->signature, inputs, job));
  SetUrgency(request, model->config.dynamic_batching(), arrival, job);
  return absl::OkStatus();
}

InferenceAnswer MakeAnswer(const InferenceRequest& request, const Model& model, Job& job,
                           MemoryBudget* budget) {
  job.inputs.clear();
  std::vector<OwnedTensor> outputs = std::move(job.outputs);
  if (!job.status.ok()) return {.status = job.status};
  InferenceAnswer answer = {.version = model.version, .timing = job.timing};
  answer.outputs.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const WantedOutput& wanted = request.outputs[i];
    auto output = EncodeOutput(model, job.wanted[i], std::move(outputs[i]), wanted,
                               request.output_encoding, budget);
    if (!output.ok()) return {.status = Within(output.status(), "'", wanted.name, "'")};
    answer.outputs.push_back(*std::move(output));
  }
  return answer;
}

}  // namespace tenon
