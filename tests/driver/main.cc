// Runs thousands of small models for the Python tests, without starting a process for each. It
// answers each line of its input with a line, "ok COUNT" or an error:
//   load FILE
//   run FOLDER    reads input0.npy... there, and writes COUNT files output0.npy...
#include <fstream>
#include <iostream>

#include "absl/strings/strip.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"
#include "runtime/runtime.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/npy.h"

namespace tenon {
namespace {

constexpr std::chrono::seconds kTimeLimit{20};
constexpr size_t kMemoryLimit = size_t{1} << 30;

absl::StatusOr<size_t> RunInFolder(const Network& network, absl::string_view folder) {
  std::vector<OwnedTensor> tensors;
  for (const BindingInfo& input : network.inputs()) {
    TENON_ASSIGN_OR_RETURN(const Buffer file,
                           ReadFile(absl::StrCat(folder, "/input", input.id, ".npy")));
    TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, ReadNpy(file));
    if (input.info.type == DataType::kBFloat16) {
      TENON_ASSIGN_OR_RETURN(tensor, ConvertTensor(tensor, input.info));
    }
    tensors.push_back(std::move(tensor));
  }
  TENON_ASSIGN_OR_RETURN(
      const InputTensors inputs,
      MakeInputTensors(network.inputs(), std::vector<ConstTensor>(tensors.begin(), tensors.end())));
  OutputTensors outputs = MakeOutputTensors(network.outputs());
  const RunOptions options = {.deadline = std::chrono::steady_clock::now() + kTimeLimit};
  TENON_RETURN_IF_ERROR(network.Run(inputs, outputs, options));
  for (const OutputTensor& output : outputs) {
    TENON_ASSIGN_OR_RETURN(const NpyFile npy, WriteNpy(output.allocated));
    std::ofstream file(absl::StrCat(folder, "/output", output.id, ".npy"), std::ios::binary);
    file << npy.header;
    file.write(npy.data.as<char>(), static_cast<std::streamsize>(npy.data.size()));
  }
  return outputs.size();
}

absl::StatusOr<size_t> Obey(absl::string_view line, std::shared_ptr<const Network>& network,
                            MemoryBudget& budget) {
  if (absl::ConsumePrefix(&line, "run ") && network) return RunInFolder(*network, line);
  if (!absl::ConsumePrefix(&line, "load ")) return Invalid("expected a model to load");
  network = nullptr;
  TENON_ASSIGN_OR_RETURN(network, Network::Load(std::string(line), {.budget = &budget}));
  return network->outputs().size();
}

}  // namespace
}  // namespace tenon

int main() {
  tenon::MemoryBudget budget(tenon::kMemoryLimit);
  std::shared_ptr<const tenon::Network> network;
  for (std::string line; std::getline(std::cin, line);) {
    const absl::StatusOr<size_t> count = tenon::Obey(line, network, budget);
    std::cout << (count.ok() ? absl::StrCat("ok ", *count) : count.status().ToString()) << '\n'
              << std::flush;
  }
}
