// The load phase: from a file to a program.
#pragma once

#include <memory>
#include <string>

#include "runtime/base/precision.h"
#include "runtime/base/reservation.h"
#include "runtime/exec/program.h"
#include "runtime/import/importer.h"

namespace tenon {

struct ModelFile {
  absl::string_view format;
  ImportedModel model;
};

// An error means that the file is no model at all; see also ImportedModel::graph.
absl::StatusOr<ModelFile> ImportFile(const std::string& path, MemoryBudget* budget);

struct LoadedModel {
  std::vector<BindingInfo> inputs;
  std::vector<BindingInfo> outputs;
  std::shared_ptr<const Program> program;
  bool has_independent_rows = false;
  size_t weight_bytes = 0;
  Reservation constants;  // Packed weights carry their own charge.
};

absl::StatusOr<LoadedModel> Compile(ImportedModel model, MemoryBudget* budget,
                                    Precision precision = Precision::kFloat32);

}  // namespace tenon
