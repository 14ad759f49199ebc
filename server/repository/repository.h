// Decides which models are loaded. A change is prepared aside and then swapped in whole, so no
// request waits for it, and one that fails leaves the old versions serving. Thread-safe; changes
// happen one at a time.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/repository/catalog.h"
#include "server/repository/model.h"
#include "server/repository/scan.h"

namespace tenon {

enum class ControlMode : uint8_t { kNone, kPoll, kExplicit };

struct RepositoryOptions {
  std::vector<std::string> paths;
  ControlMode mode = ControlMode::kNone;
  // What explicit mode loads at the start; "*" for all.
  std::vector<std::string> start_up_models;
};

class Repository {
 public:
  Repository(RepositoryOptions options, const LoadOptions& load_options);

  const Catalog& catalog() const { return catalog_; }

  // Finds the start-up models and lists them as loading. Only this error may hold a path.
  absl::Status Open();
  absl::Status LoadStartUpModels();

  // Poll mode: acts on each model whose files are as they were at the last call, but not as loaded.
  void Poll();

  // Explicit mode. `name` is only ever compared with the names found in the repository.
  absl::Status Load(const std::string& name);
  absl::Status Unload(const std::string& name);
  // Brings the list of models that could be loaded up to date, unless a change is under way.
  void Refresh();

  // Frees the replaced and unloaded models that no request holds any more.
  void ReleaseRetired();
  // Cuts short the change under way, and refuses more.
  void Stop() { stopping_ = true; }

 private:
  using Versions = std::map<int64_t, ModelHandle>;

  struct Entry {
    // As last seen; empty if they were not there.
    std::optional<ModelFiles> files;
    Versions serving;
    // Of the last load.
    std::optional<ModelFiles> attempted;
    int64_t attempted_version = 0;
    bool loading = false;
    absl::Status failure;
    int64_t polls_since_failure = 0;
  };

  absl::Status CheckExplicit() const;
  // These need the lock.
  void Adopt(Scan scan);
  absl::Status Reload(const std::string& name, Entry& entry, bool must_be_unchanged);
  absl::StatusOr<Versions> Prepare(const std::string& name, Entry& entry);
  void Replace(const std::string& name, Entry& entry, Versions versions);
  void Publish();
  // May do nothing, so Publish must follow.
  void PublishProgress();

  const RepositoryOptions options_;
  LoadOptions load_options_;
  std::atomic<bool> stopping_ = false;
  Catalog catalog_;

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  size_t unpublished_changes_ = 0;
  std::vector<absl::Status> roots_;

  std::mutex retired_mutex_;
  std::vector<ModelHandle> retired_;
};

}  // namespace tenon
