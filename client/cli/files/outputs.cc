#include "client/cli/files/outputs.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/console/console.h"
#include "client/cli/files/npz.h"
#include "client/cli/files/text.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/files/write_file.h"
#include "client/cli/json.h"
#include "runtime/base/status.h"
#include "runtime/tensor/npy.h"

namespace tenon::cli {
namespace {

bool NamesFolder(const std::string& path) {
  std::error_code ignored;
  return absl::EndsWith(path, "/") || std::filesystem::is_directory(path, ignored);
}

absl::Status WriteTensors(const std::string& path, const NamedTensors& tensors) {
  const bool to_terminal = path == "-" && isatty(STDOUT_FILENO) != 0;
  const Format format = to_terminal ? Format::kText : FormatOfName(path);
  if (format == Format::kJson) return WriteWholeFile(path, {ResultToJson({.outputs = tensors})});
  if (format == Format::kNpz) {
    TENON_ASSIGN_OR_RETURN(const Buffer file, WriteNpz(tensors));
    return WriteWholeFile(path, {AsText(file)});
  }
  const OwnedTensor& tensor = tensors.front().tensor;
  if (format == Format::kRaw) return WriteWholeFile(path, {AsText(tensor.buffer())});
  if (format == Format::kText) {
    const char separator = absl::EndsWithIgnoreCase(path, ".csv")   ? ','
                           : absl::EndsWithIgnoreCase(path, ".tsv") ? '\t'
                                                                    : ' ';
    return WriteWholeFile(path, {WriteText(tensor, separator)});
  }
  TENON_ASSIGN_OR_RETURN(const NpyFile file, WriteNpy(tensor));
  return WriteWholeFile(path, {file.header, AsText(file.data)});
}

}  // namespace

absl::StatusOr<std::vector<Argument>> PlanOutputs(const std::vector<std::string>& files,
                                                  const Side& outputs) {
  TENON_ASSIGN_OR_RETURN(std::vector<Argument> plan, ParseArguments(files, outputs));
  std::vector<bool> taken(outputs.bindings.size());
  for (const Argument& argument : plan) {
    if (argument.tensor) taken[*argument.tensor] = true;
  }
  for (auto& [tensor, path] : plan) {
    if (FormatOfName(path) == Format::kImage) {
      return Invalid("cannot write ", path, ": outputs are .npy, .npz, .json, text or raw files");
    }
    if (tensor || IsArchive(FormatOfName(path)) || NamesFolder(path)) continue;
    tensor = taken.size() == 1 ? 0 : std::find(taken.begin(), taken.end(), false) - taken.begin();
    if (*tensor == taken.size()) {
      return Invalid(path, ": one too many; the model has ", Counted(taken.size(), "output"));
    }
    taken[*tensor] = true;
  }
  return plan;
}

std::vector<Argument> ForJob(std::vector<Argument> arguments, const std::string& stem,
                             size_t outputs) {
  for (auto& [tensor, path] : arguments) {
    if (NamesFolder(path)) {
      const bool single = outputs == 1 || tensor;
      if (outputs == 1) tensor = 0;
      path = std::filesystem::path(path) / absl::StrCat(stem, single ? ".npy" : ".npz");
    } else {
      path = absl::StrReplaceAll(path, {{"{}", stem}});
    }
  }
  return arguments;
}

absl::Status WriteOutputs(std::span<const Argument> plan, const NamedTensors& outputs) {
  for (const auto& [tensor, path] : plan) {
    TENON_RETURN_IF_ERROR(WriteTensors(path, tensor ? NamedTensors{outputs[*tensor]} : outputs));
  }
  return absl::OkStatus();
}

}  // namespace tenon::cli
