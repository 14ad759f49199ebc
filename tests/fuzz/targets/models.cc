#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "runtime/runtime.h"
#include "runtime/tensor/elements.h"
#include "tests/fuzz/targets/targets.h"

namespace tenon::fuzz {
namespace {

constexpr size_t kRunBytes = 4 << 20;

// Small numbers of either sign, which make both good and bad indices, counts and sizes.
absl::StatusOr<OwnedTensor> MakeInput(TensorInfo info, int round) {
  std::ranges::replace(info.shape, kDynamic, round == 0 ? 2 : 5);
  if (ByteSize(DataType::kFloat64, info.shape).value_or(SIZE_MAX) > kRunBytes) {
    return absl::ResourceExhaustedError("too large to fuzz");
  }
  std::vector<double> values(NumElements(info.shape));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = round == 0 ? 1 : static_cast<double>(i * 5 % 7) - 2;
  }
  return TensorOfDoubles(info.type, info.shape, values);
}

void RunOnce(const Network& network, int round) {
  std::vector<OwnedTensor> tensors;
  InputTensors inputs;
  for (const BindingInfo& binding : network.inputs()) {
    const auto tensor = MakeInput(binding.info, round);
    if (!tensor.ok()) return;
    inputs.push_back({binding.id, tensors.emplace_back(*tensor)});
  }
  OutputTensors outputs = MakeOutputTensors(network.outputs());
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  if (!network.Run(inputs, outputs, {.deadline = deadline, .memory_limit = kRunBytes}).ok()) return;
  for (const OutputTensor& output : outputs) {
    // Not the shape: where the graph does not decide that, the file's word for it may be wrong.
    Require(output.tensor().type() == network.outputs()[output.id].info.type);
  }
}

bool LoadAndRun(absl::string_view input, absl::string_view extension) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / absl::StrCat("tenon-fuzz-", getpid(), extension);
  std::ofstream(path, std::ios::binary) << input;
  MemoryBudget budget(kMemoryLimit);
  auto network = Network::Load(path, {.budget = &budget});
  std::filesystem::remove(path);
  if (!network.ok()) return false;
  for (const int round : {0, 1}) RunOnce(**network, round);
  network->reset();
  Require(budget.used() == 0);
  return true;
}

}  // namespace

bool Onnx(absl::string_view input) { return LoadAndRun(input, ".onnx"); }
bool Tflite(absl::string_view input) { return LoadAndRun(input, ".tflite"); }

}  // namespace tenon::fuzz
