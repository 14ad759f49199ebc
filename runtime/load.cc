#include "runtime/load.h"

#include <sys/stat.h>

#include "absl/strings/match.h"
#include "runtime/base/file.h"
#include "runtime/exec/pack.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/row_independence.h"

namespace tenon {
namespace {

// Reading, importing, rewriting and packing each hold the weights in two forms for a while.
constexpr size_t kLoadPeakFactor = 3;

// The file's own words for an output may be stale, so they count only where the graph is silent.
void Describe(const Fact& fact, BindingInfo& output) {
  output.info.type = fact.type;
  if (!fact.has_rank) return;
  output.has_rank = true;
  output.info.shape = fact.sizes();
}

}  // namespace

absl::StatusOr<ModelFile> ImportFile(const std::string& path, MemoryBudget* budget) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  if (!S_ISREG(facts.st_mode)) return Invalid("it is not a file");
  TENON_ASSIGN_OR_RETURN(const Reservation peak,
                         Reservation::Make(budget, kLoadPeakFactor * facts.st_size));
  TENON_ASSIGN_OR_RETURN(Buffer file, ReadFile(path));
  const absl::string_view text(file.as<char>(), file.size());
  if (text.empty()) return Invalid("the file is empty");
  if (absl::StartsWith(text, "version https://git-lfs")) {
    return Invalid("the file is a Git LFS pointer, not a model: fetch it with 'git lfs pull'");
  }
  if (absl::ClippedSubstr(text, 4, 4) == "TFL3" || absl::EndsWithIgnoreCase(path, ".tflite")) {
    return ModelFile{"tflite", ImportTflite(file)};
  }
  return ModelFile{"onnx", ImportOnnx(std::move(file), path, budget)};
}

absl::StatusOr<LoadedModel> Compile(ImportedModel model, MemoryBudget* budget,
                                    Precision precision) {
  TENON_ASSIGN_OR_RETURN(Graph graph, std::move(model.graph));
  TENON_ASSIGN_OR_RETURN(const Reservation originals,
                         Reservation::Make(budget, HeldConstantBytes(graph)));
  TENON_ASSIGN_OR_RETURN(graph, Optimize(std::move(graph)));
  LoadedModel loaded = {std::move(model.inputs), std::move(model.outputs)};
  for (BindingInfo& output : loaded.outputs)
    Describe(graph.facts[graph.outputs[output.id]], output);
  loaded.has_independent_rows = HasIndependentRows(graph);
  WeightStore store(budget, precision);
  TENON_ASSIGN_OR_RETURN(loaded.program, PackProgram(std::move(graph), store));
  const size_t constant_bytes = HeldConstantBytes(loaded.program->graph());
  loaded.weight_bytes = store.bytes() + constant_bytes;
  TENON_ASSIGN_OR_RETURN(loaded.constants, Reservation::Make(budget, constant_bytes));
  return loaded;
}

}  // namespace tenon
