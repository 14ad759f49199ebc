#include "client/cli/bench/samples.h"

#include <algorithm>
#include <cstring>

#include "client/cli/files/expect.h"
#include "client/cli/files/generate.h"
#include "client/cli/files/inputs.h"
#include "client/cli/files/outputs.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

bool SameBytes(const ConstTensor& a, const ConstTensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         (a.bytes().empty() ||
          std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0);
}

absl::Status AddRandomKinds(Target& model, uint64_t seed, std::vector<Sample>& samples) {
  constexpr uint64_t kKinds = 8;
  std::vector<TensorInfo> shapes;
  for (const OwnedTensor& input : samples[0].inputs) shapes.push_back(input.info());
  for (uint64_t kind = 1; kind < kKinds; ++kind) {
    TENON_ASSIGN_OR_RETURN(const auto inputs, Generate(shapes, {Fill::kRandom, seed + kind}));
    if (auto outputs = model.Run(inputs); outputs.ok()) samples.push_back({inputs, *outputs});
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> Sample::FindFault(const NamedTensors& outputs,
                                             const ExpectOptions& tolerances) const {
  for (const auto& [name, golden] : expected) {
    const auto found = std::ranges::find(outputs, name, &NamedTensor::name);
    if (found == outputs.end()) return absl::StrCat("'", name, "' is missing");
    if (SameBytes(found->tensor, golden)) continue;
    const Comparison comparison = Compare(found->tensor, golden, tolerances);
    if (!comparison.matches) return absl::StrCat("'", name, "': ", comparison.text);
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<Sample>> PrepareSamples(Target& model, const InputOptions& inputs,
                                                   const ExpectOptions& expect, bool check) {
  const Side outputs = {"output", model.outputs()};
  TENON_ASSIGN_OR_RETURN(const auto golden_files, ParseArguments(expect.files, outputs));
  TENON_ASSIGN_OR_RETURN(InputLoader loader, InputLoader::Create(model.inputs(), inputs));
  TENON_ASSIGN_OR_RETURN(const std::vector<Job> jobs, loader.ListJobs());
  std::vector<Sample> samples;
  for (const Job& job : jobs) {
    Sample& sample = samples.emplace_back();
    TENON_ASSIGN_OR_RETURN(sample.inputs, loader.Load(job, Fill::kRandom, [&](const auto& made_up) {
      return model.Run(made_up).status();
    }));
    if (!check && golden_files.empty()) continue;
    TENON_ASSIGN_OR_RETURN(const NamedTensors alone, model.Run(sample.inputs));
    const auto files = ForJob(golden_files, job.stem, alone.size());
    TENON_ASSIGN_OR_RETURN(const auto goldens, ReadGoldens(files, outputs, alone, inputs.text));
    for (size_t i = 0; i < alone.size(); ++i) {
      if (check || goldens[i])
        sample.expected.push_back({alone[i].name, goldens[i].value_or(alone[i].tensor)});
    }
  }
  if (check && inputs.files.empty() && golden_files.empty() && inputs.fill != Fill::kZeros) {
    TENON_RETURN_IF_ERROR(AddRandomKinds(model, inputs.seed, samples));
  }
  return samples;
}

}  // namespace tenon::cli
