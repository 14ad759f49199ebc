// A network's named inputs and outputs, and their pairing with memory for one run.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/tensor/tensor.h"

namespace tenon {

// The position of an input among a network's inputs, or of an output among its outputs.
using BindingId = int;

struct BindingInfo {
  std::string name;
  BindingId id = 0;
  TensorInfo info;
  // False where even the number of dimensions is left to the run; info.shape is then {kDynamic}.
  bool has_rank = true;
  // The tensor's own name in the file, where `name` comes from a TFLite signature. Else empty.
  std::string alias;

  // INVALID_ARGUMENT, with what was expected and what came, unless `actual` can be bound here.
  absl::Status CheckAccepts(const TensorInfo& actual) const;
};

// The binding with this name, or else with this alias; null if there is none.
const BindingInfo* FindBinding(std::span<const BindingInfo> bindings, absl::string_view name);

struct InputTensor {
  BindingId id = 0;
  ConstTensor tensor;
};

struct OutputTensor {
  BindingId id = 0;
  // The caller's memory, which must have the output's type and shape. Without it, the run
  // allocates the output and leaves it in `allocated`.
  std::optional<Tensor> destination;
  OwnedTensor allocated;

  const Tensor& tensor() const { return destination ? *destination : allocated; }
};

using InputTensors = std::vector<InputTensor>;
using OutputTensors = std::vector<OutputTensor>;

// Each pairs bindings with tensors or memory by position. Bare memory needs a fixed shape.
absl::StatusOr<InputTensors> MakeInputTensors(std::span<const BindingInfo> bindings,
                                              const std::vector<ConstTensor>& tensors);
absl::StatusOr<InputTensors> MakeInputTensors(
    std::span<const BindingInfo> bindings, const std::vector<std::span<const std::byte>>& memory);
absl::StatusOr<OutputTensors> MakeOutputTensors(std::span<const BindingInfo> bindings,
                                                const std::vector<std::span<std::byte>>& memory);
// Outputs that the run allocates.
OutputTensors MakeOutputTensors(std::span<const BindingInfo> bindings);

}  // namespace tenon
