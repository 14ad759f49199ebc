// Runs the digit model inside this process, on memory of the program's own.
//
//   example-embedded examples/models/digits.onnx examples/samples/digit_7.npy
#include <algorithm>
#include <array>
#include <iostream>

#include "runtime/base/file.h"
#include "runtime/base/status.h"
#include "runtime/runtime.h"
#include "runtime/tensor/npy.h"

namespace {

absl::Status Classify(const std::string& model_path, const std::string& image_path) {
  tenon::Runtime runtime;
  TENON_ASSIGN_OR_RETURN(const tenon::NetworkId id, runtime.LoadNetwork(model_path));
  TENON_ASSIGN_OR_RETURN(const auto network, runtime.GetNetwork(id));

  TENON_ASSIGN_OR_RETURN(const tenon::Buffer file, tenon::ReadFile(image_path));
  TENON_ASSIGN_OR_RETURN(const tenon::OwnedTensor image, tenon::ReadNpy(file));
  TENON_ASSIGN_OR_RETURN(const tenon::InputTensors inputs,
                         tenon::MakeInputTensors(network->inputs(), {image}));

  // Without a destination, the run would allocate the output itself.
  std::array<float, 10> scores = {};
  tenon::OutputTensors outputs = tenon::MakeOutputTensors(network->outputs());
  TENON_ASSIGN_OR_RETURN(
      outputs[0].destination,
      tenon::Tensor::Create({.shape = {1, 10}}, std::as_writable_bytes(std::span(scores))));

  TENON_RETURN_IF_ERROR(runtime.EnqueueWorkload(id, inputs, outputs));
  std::cout << image_path << ": " << std::ranges::max_element(scores) - scores.begin() << "\n";
  return runtime.UnloadNetwork(id);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = argc == 3 ? Classify(argv[1], argv[2])
                                        : tenon::Invalid("usage: example-embedded MODEL IMAGE.npy");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
