#include "server/repository/scan.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "runtime/base/status.h"
#include "server/base/text.h"

namespace tenon {
namespace {

struct FolderEntry {
  std::filesystem::path path;
  std::string name;
  bool is_folder = false;
  Fingerprint fingerprint;
};

// Follows links, as Kubernetes' volumes are made of them.
FolderEntry LookAt(const std::filesystem::path& path) {
  FolderEntry entry = {.path = path, .name = path.filename()};
  struct stat facts = {};
  stat(path.c_str(), &facts);
  entry.is_folder = S_ISDIR(facts.st_mode);
  // The change time also shows a copy that keeps the size and the modification time.
  entry.fingerprint = absl::StrCat(entry.name, "/", facts.st_ino, "/", facts.st_size, "/",
                                   facts.st_ctim.tv_sec, ".", facts.st_ctim.tv_nsec, "/",
                                   facts.st_mtim.tv_sec, ".", facts.st_mtim.tv_nsec, "\n");
  return entry;
}

// In order of name, without hidden entries, which is where copying tools keep unfinished files.
absl::StatusOr<std::vector<FolderEntry>> ListFolder(const std::filesystem::path& folder) {
  std::vector<FolderEntry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    if (next->path().filename().native()[0] != '.') entries.push_back(LookAt(next->path()));
  }
  if (error) return absl::UnavailableError("cannot read the folder: " + error.message());
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

bool IsModelFile(const FolderEntry& entry) {
  return !entry.is_folder && (absl::EndsWithIgnoreCase(entry.name, ".onnx") ||
                              absl::EndsWithIgnoreCase(entry.name, ".tflite"));
}

std::optional<int64_t> VersionOf(const FolderEntry& entry) {
  int64_t version = 0;
  const bool valid = entry.is_folder && entry.name[0] != '0' &&
                     std::ranges::all_of(entry.name, absl::ascii_isdigit) &&
                     absl::SimpleAtoi(entry.name, &version);
  return valid ? std::optional(version) : std::nullopt;
}

// Also notes whether a model file is among them. `depth` stops a loop of links.
absl::Status AddFolder(const FolderEntry& folder, int depth, Fingerprint& fingerprint,
                       bool& has_model) {
  TENON_ASSIGN_OR_RETURN(const auto entries, ListFolder(folder.path));
  for (const FolderEntry& entry : entries) {
    has_model = has_model || IsModelFile(entry);
    if (!entry.is_folder) {
      fingerprint += entry.fingerprint;
    } else if (depth > 0) {
      TENON_RETURN_IF_ERROR(AddFolder(entry, depth - 1, fingerprint, has_model));
    }
  }
  return absl::OkStatus();
}

// Empty if the folder is not a model's.
std::optional<ModelFiles> ScanModelFolder(const std::filesystem::path& folder) {
  ModelFiles files = {.path = folder};
  const auto entries = ListFolder(folder);
  files.problem = entries.status();
  if (!entries.ok()) return files;
  Fingerprint shared;
  bool is_model = false;
  for (const FolderEntry& entry : *entries) {
    if (!entry.is_folder) shared += entry.fingerprint;
    is_model = is_model || entry.name == "config.pbtxt";
  }
  for (const FolderEntry& entry : *entries) {
    if (const std::optional<int64_t> version = VersionOf(entry)) {
      files.problem.Update(AddFolder(entry, 3, files.versions[*version] = shared, is_model));
    }
  }
  return is_model || !files.problem.ok() ? std::optional(files) : std::nullopt;
}

ModelFiles ScanLooseFile(const std::filesystem::path& file) {
  const Fingerprint fingerprint = LookAt(file).fingerprint + LookAt(LabelsBeside(file)).fingerprint;
  return {.path = file, .is_loose = true, .versions = {{1, fingerprint}}};
}

absl::Status ScanRoot(const std::filesystem::path& path, size_t root, Scan& scan) {
  bool found = false;
  const auto add = [&](const std::string& name, ModelFiles files) {
    found = true;
    files.root = root;
    const auto [place, added] = scan.models.emplace(ValidUtf8(name), std::move(files));
    if (!added) place->second.problem = Invalid("two files or folders give a model this name");
  };
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0) {
    return absl::UnavailableError(std::generic_category().message(errno));
  }
  if (!S_ISDIR(facts.st_mode)) {
    add(path.stem(), ScanLooseFile(path));
    return absl::OkStatus();
  }
  TENON_ASSIGN_OR_RETURN(const auto entries, ListFolder(path));
  for (const FolderEntry& entry : entries) {
    if (IsModelFile(entry)) add(entry.path.stem(), ScanLooseFile(entry.path));
    // The root of a mounted disk has this folder, which only its owner can read.
    if (!entry.is_folder || entry.name == "lost+found") continue;
    if (std::optional<ModelFiles> files = ScanModelFolder(entry.path)) {
      add(entry.name, *std::move(files));
    } else {
      scan.skipped.push_back(entry.path);
    }
  }
  if (found) return absl::OkStatus();
  return absl::NotFoundError(
      "no model is there: expected .onnx or .tflite files, or folders like NAME/1/model.onnx");
}

}  // namespace

Scan ScanPaths(std::span<const std::string> paths) {
  Scan scan;
  for (const std::string& path : paths)
    scan.roots.push_back(ScanRoot(path, scan.roots.size(), scan));
  return scan;
}

std::string LabelsBeside(const std::string& loose_file) {
  return std::filesystem::path(loose_file).replace_extension(".labels.txt");
}

void WatchExternalFiles(ModelFiles& files, std::span<const std::string> names) {
  if (!files.is_loose) return;
  files.external_files.assign(names.begin(), names.end());
  for (const std::string& name : names) {
    files.versions[1] +=
        LookAt(std::filesystem::path(files.path).replace_filename(name)).fingerprint;
  }
}

bool IsUnchanged(const ModelFiles& files) {
  auto now = files.is_loose ? ScanLooseFile(files.path) : ScanModelFolder(files.path);
  if (now) WatchExternalFiles(*now, files.external_files);
  return now && now->versions == files.versions;
}

}  // namespace tenon
