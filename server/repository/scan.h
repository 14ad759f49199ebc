// Which models lie under the paths that the server was given, and whether their files have changed.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace tenon {

// Differs whenever one of a set of files is written, replaced, added or removed.
using Fingerprint = std::string;

struct ModelFiles {
  // Which of the paths it is under.
  size_t root = 0;
  // A loose file, or a folder in Triton's layout.
  std::string path;
  bool is_loose = false;
  // Each covers the version's own files and those beside it, such as the config.
  std::map<int64_t, Fingerprint> versions;
  // A loose file's external weights, which only loading it reveals.
  std::vector<std::string> external_files;
  // Why it cannot be loaded, where that is plain already.
  absl::Status problem;

  bool operator==(const ModelFiles&) const = default;
};

struct Scan {
  std::map<std::string, ModelFiles> models;
  // For each path: NOT_FOUND if it holds no model, or another error if it cannot be read.
  std::vector<absl::Status> roots;
  // Folders that are not in Triton's layout.
  std::vector<std::string> skipped;
};

// No status holds a path.
Scan ScanPaths(std::span<const std::string> paths);

// Where a loose file's labels would be.
std::string LabelsBeside(const std::string& loose_file);

// Makes a loose file's fingerprint cover these too, which are relative to its folder.
void WatchExternalFiles(ModelFiles& files, std::span<const std::string> names);

// Looks at one model's files again.
bool IsUnchanged(const ModelFiles& files);

}  // namespace tenon
