#include "runtime/tensor/binding.h"

#include <algorithm>

#include "runtime/base/status.h"

namespace tenon {
namespace {

template <typename View, typename Bytes>
absl::StatusOr<std::vector<View>> ViewsOver(std::span<const BindingInfo> bindings,
                                            const std::vector<Bytes>& memory) {
  if (memory.size() != bindings.size()) {
    return Invalid("expected memory for ", bindings.size(), " tensors, but got ", memory.size());
  }
  std::vector<View> views;
  for (const BindingInfo& binding : bindings) {
    if (binding.info.is_dynamic()) {
      return Invalid("'", binding.name, "' is ", binding.info.ToString(),
                     ": bare memory does not say which shape it has");
    }
    TENON_ASSIGN_OR_RETURN(View view, Within(View::Create(binding.info, memory[views.size()]), "'",
                                             binding.name, "'"));
    views.push_back(std::move(view));
  }
  return views;
}

}  // namespace

absl::Status BindingInfo::CheckAccepts(const TensorInfo& actual) const {
  if (actual.type == info.type && (!has_rank || ShapeFits(info.shape, actual.shape))) {
    return absl::OkStatus();
  }
  return Invalid("'", name, "' expects ",
                 has_rank ? info.ToString() : std::string(DataTypeName(info.type)), ", but got ",
                 actual.ToString());
}

const BindingInfo* FindBinding(std::span<const BindingInfo> bindings, absl::string_view name) {
  auto found = std::ranges::find_if(bindings, [&](const auto& each) { return each.name == name; });
  if (found == bindings.end() && !name.empty()) {
    found = std::ranges::find_if(bindings, [&](const auto& each) { return each.alias == name; });
  }
  return found == bindings.end() ? nullptr : &*found;
}

absl::StatusOr<InputTensors> MakeInputTensors(std::span<const BindingInfo> bindings,
                                              const std::vector<ConstTensor>& tensors) {
  if (tensors.size() != bindings.size()) {
    return Invalid("expected ", bindings.size(), " inputs, but got ", tensors.size());
  }
  InputTensors inputs;
  for (const BindingInfo& binding : bindings) {
    const ConstTensor& tensor = tensors[inputs.size()];
    TENON_RETURN_IF_ERROR(binding.CheckAccepts(tensor.info()));
    inputs.push_back({binding.id, tensor});
  }
  return inputs;
}

absl::StatusOr<InputTensors> MakeInputTensors(
    std::span<const BindingInfo> bindings, const std::vector<std::span<const std::byte>>& memory) {
  TENON_ASSIGN_OR_RETURN(const auto views, ViewsOver<ConstTensor>(bindings, memory));
  return MakeInputTensors(bindings, views);
}

absl::StatusOr<OutputTensors> MakeOutputTensors(std::span<const BindingInfo> bindings,
                                                const std::vector<std::span<std::byte>>& memory) {
  TENON_ASSIGN_OR_RETURN(const auto views, ViewsOver<Tensor>(bindings, memory));
  OutputTensors outputs = MakeOutputTensors(bindings);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].destination = views[i];
  return outputs;
}

OutputTensors MakeOutputTensors(std::span<const BindingInfo> bindings) {
  OutputTensors outputs;
  outputs.reserve(bindings.size());
  for (const BindingInfo& binding : bindings) outputs.push_back({.id = binding.id});
  return outputs;
}

}  // namespace tenon
