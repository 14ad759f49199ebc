// What each file format provides. An importer lowers the file's operators onto runtime/ops/ one by
// one, and leaves layout, fusion and integer arithmetic to the passes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/tensor/binding.h"

namespace tenon {

struct ImportedModel {
  // Filled as far as they could be read, even if `graph` is an error. The ids are the positions
  // among the graph's inputs and outputs. Outputs' types and shapes are as the file declares them;
  // those that the graph proves take their place.
  std::vector<BindingInfo> inputs;
  std::vector<BindingInfo> outputs;
  std::map<std::string, int64_t> operator_counts;
  // Its constants may be parts of the file until it is packed. An error lists every operator,
  // attribute and type that is unsupported, and holds no path.
  absl::StatusOr<Graph> graph;
  // The other files that it was read from, relative to its folder.
  std::vector<std::string> external_files;
};

// `file` is dropped before the lowering. `path` locates external data, which is charged to `budget`
// until the call returns.
ImportedModel ImportOnnx(Buffer file, const std::string& path, MemoryBudget* budget = nullptr);
ImportedModel ImportTflite(const Buffer& file);

// The names in each importer's table, sorted; with their domain where it is not the default.
std::vector<std::string> SupportedOnnxOperators();
std::vector<std::string> SupportedTfliteOperators();

}  // namespace tenon
