// A model's inputs and outputs as requests see them: the network's, narrowed or reshaped by its
// config.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/model_config.pb.h"
#include "runtime/tensor/binding.h"

namespace tenon {

struct Signature {
  // Two views of the same elements. Their dynamic dimensions correspond in order.
  struct Reshape {
    TensorShape from;
    TensorShape to;

    absl::StatusOr<OwnedTensor> Apply(const OwnedTensor& tensor) const;
  };

  // Refuses a config that disagrees with the network.
  static absl::StatusOr<Signature> Create(std::span<const BindingInfo> inputs,
                                          std::span<const BindingInfo> outputs,
                                          const inference::ModelConfig& config);

  // In the network's order and with its ids. The config may leave outputs out.
  std::vector<BindingInfo> inputs;
  std::vector<BindingInfo> outputs;
  // By id.
  std::vector<std::optional<Reshape>> input_reshapes;
  std::vector<std::optional<Reshape>> output_reshapes;
  // Whether the first axis of every tensor counts the items of a batch.
  bool has_batch_axis = false;
  // The most items that a request may hold; 0 for any number.
  int64_t max_batch_size = 0;
};

inference::DataType ToConfigType(DataType type);

}  // namespace tenon
