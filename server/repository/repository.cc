#include "server/repository/repository.h"

#include <malloc.h>

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "server/base/log.h"
#include "server/base/text.h"

namespace tenon {
namespace {

// A load call takes files that have not changed for this long to be whole.
constexpr std::chrono::milliseconds kSettlingTime(200);
constexpr Seconds kLongestWaitToSettle(30);

// A failure may have a cause outside the model's files, such as memory. It is tried again after
// 8, 16, 32, ... polls.
bool IsTimeToRetry(uint64_t polls) { return polls >= 8 && std::has_single_bit(polls); }

absl::Status NotInRepository(const std::string& name) {
  return absl::NotFoundError(absl::StrCat("there is no model '", name, "' in the repository"));
}

absl::Status ServerStopping() { return absl::UnavailableError("the server is stopping"); }

// malloc keeps freed memory for itself unless it is asked.
void ReturnFreedMemory() { malloc_trim(0); }

}  // namespace

Repository::Repository(RepositoryOptions options, const LoadOptions& load_options)
    : options_(std::move(options)), load_options_(load_options) {
  load_options_.run_limits.cancelled = &stopping_;
}

absl::Status Repository::Open() {
  const std::lock_guard lock(mutex_);
  Scan scan = ScanPaths(options_.paths);
  for (const std::string& folder : scan.skipped) {
    Log(LogLevel::kWarning, "skipped ", folder,
        ": it has no config.pbtxt and no VERSION/model file");
  }
  for (size_t i = 0; i < scan.roots.size(); ++i) {
    // In the other modes, models may yet arrive.
    if (absl::IsNotFound(scan.roots[i]) && options_.mode != ControlMode::kNone) continue;
    TENON_RETURN_IF_ERROR(Within(scan.roots[i], options_.paths[i]));
  }
  const std::vector<std::string>& named = options_.start_up_models;
  for (const std::string& name : named) {
    if (name != "*" && !scan.models.contains(name)) return NotInRepository(name);
  }
  for (const auto& [name, precision] : load_options_.precisions) {
    if (options_.mode == ControlMode::kNone && !name.empty() && !scan.models.contains(name)) {
      return Within(NotInRepository(name), "--precision");
    }
  }
  roots_.resize(scan.roots.size());
  Adopt(std::move(scan));
  const bool all = options_.mode != ControlMode::kExplicit || std::ranges::count(named, "*") > 0;
  for (auto& [name, entry] : entries_) entry.loading = all || std::ranges::count(named, name) > 0;
  Publish();
  return absl::OkStatus();
}

absl::Status Repository::LoadStartUpModels() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, entry] : entries_) {
    if (entry.loading && entry.files) TENON_RETURN_IF_ERROR(Reload(name, entry, false));
  }
  Publish();
  return absl::OkStatus();
}

void Repository::Poll() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::optional<ModelFiles>> before;
  for (const auto& [name, entry] : entries_) before[name] = entry.files;
  Adopt(ScanPaths(options_.paths));
  for (auto& [name, entry] : entries_) {
    if (before[name] != entry.files) continue;
    if (!entry.files) {
      if (entry.attempted && roots_[entry.attempted->root].ok()) Replace(name, entry, {});
      continue;
    }
    const bool changed = entry.attempted != entry.files;
    if (changed) entry.polls_since_failure = 0;
    if (changed || (!entry.failure.ok() && IsTimeToRetry(++entry.polls_since_failure))) {
      const absl::Status status = Reload(name, entry, true);
      if (!status.ok() && changed) Log(LogLevel::kError, status.message());
    }
  }
  Publish();
}

absl::Status Repository::Load(const std::string& name) {
  TENON_RETURN_IF_ERROR(CheckExplicit());
  const std::lock_guard lock(mutex_);
  const Clock::time_point give_up = FromNow(kLongestWaitToSettle);
  while (!stopping_) {
    Adopt(ScanPaths(options_.paths));
    const auto found = entries_.find(name);
    if (found == entries_.end() || !found->second.files) return NotInRepository(name);
    Entry& entry = found->second;
    const bool settled_before = entry.attempted == entry.files;
    if (!settled_before) std::this_thread::sleep_for(kSettlingTime);
    if (IsUnchanged(*entry.files) || Clock::now() > give_up) {
      const absl::Status status = Reload(name, entry, true);
      Publish();
      if (!status.ok()) Log(LogLevel::kError, status.message());
      return status;
    }
  }
  return ServerStopping();
}

absl::Status Repository::Unload(const std::string& name) {
  TENON_RETURN_IF_ERROR(CheckExplicit());
  const std::lock_guard lock(mutex_);
  Adopt(ScanPaths(options_.paths));
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NotInRepository(name);
  found->second.failure = absl::OkStatus();
  Replace(name, found->second, {});
  Publish();
  return absl::OkStatus();
}

void Repository::Refresh() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || options_.mode != ControlMode::kExplicit) return;
  Adopt(ScanPaths(options_.paths));
  Publish();
}

void Repository::ReleaseRetired() {
  const std::lock_guard lock(retired_mutex_);
  const auto is_unused = [](const ModelHandle& model) { return model.use_count() == 1; };
  if (std::erase_if(retired_, is_unused) > 0) ReturnFreedMemory();
}

absl::Status Repository::CheckExplicit() const {
  if (options_.mode == ControlMode::kExplicit) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "models can be loaded and unloaded only with --model-control-mode=explicit");
}

void Repository::Adopt(Scan scan) {
  for (size_t i = 0; i < roots_.size(); ++i) {
    if (scan.roots[i].ok() || scan.roots[i] == roots_[i]) continue;
    Log(LogLevel::kWarning, options_.paths[i], ": ", scan.roots[i].message());
  }
  roots_ = std::move(scan.roots);
  for (auto& [name, entry] : entries_) entry.files.reset();
  for (auto& [name, files] : scan.models) {
    Entry& entry = entries_[name];
    if (entry.serving.contains(1)) {
      WatchExternalFiles(files, entry.serving[1]->network->external_files());
    }
    entry.files = std::move(files);
  }
  std::erase_if(entries_,
                [](auto& each) { return !each.second.files && each.second.serving.empty(); });
}

absl::Status Repository::Reload(const std::string& name, Entry& entry, bool must_be_unchanged) {
  if (stopping_) return ServerStopping();
  entry.attempted = entry.files;
  entry.attempted_version = 0;
  absl::StatusOr<Versions> versions = Prepare(name, entry);
  if (versions.ok() && must_be_unchanged && !IsUnchanged(*entry.files)) {
    versions = absl::AbortedError("its files changed while it loaded");
  }
  entry.loading = false;
  entry.failure = versions.status();
  if (versions.ok()) Replace(name, entry, *std::move(versions));
  PublishProgress();
  ReturnFreedMemory();
  return Within(entry.failure, "cannot load model '", name, "'");
}

absl::StatusOr<Repository::Versions> Repository::Prepare(const std::string& name, Entry& entry) {
  const ModelFiles& files = *entry.files;
  TENON_RETURN_IF_ERROR(files.problem);
  TENON_ASSIGN_OR_RETURN(const ParsedConfig parsed, ReadConfig(name, files));
  std::set<int64_t> present;
  for (const auto& [version, fingerprint] : files.versions) present.insert(version);
  TENON_ASSIGN_OR_RETURN(const auto wanted,
                         SelectVersions(parsed.config.version_policy(), present));
  Versions versions;
  for (const int64_t version : wanted) {
    const ModelHandle old = entry.serving.contains(version) ? entry.serving[version] : nullptr;
    if (old && old->fingerprint == files.versions.at(version)) {
      versions[version] = old;
      continue;
    }
    entry.attempted_version = version;
    entry.loading = true;
    PublishProgress();
    auto model =
        LoadModel(name, version, files, parsed.config, old ? old->stats : nullptr, load_options_);
    if (!files.is_loose) model = Within(std::move(model), "version ", version);
    TENON_ASSIGN_OR_RETURN(versions[version], std::move(model));
  }
  if (!parsed.skipped.empty() && versions != entry.serving) {
    Log(LogLevel::kWarning, "model '", name,
        "': skipped these keys of config.pbtxt: ", absl::StrJoin(parsed.skipped, ", "));
  }
  return versions;
}

void Repository::Replace(const std::string& name, Entry& entry, Versions versions) {
  Versions old = std::exchange(entry.serving, std::move(versions));
  old.empty() ? PublishProgress() : Publish();
  for (const auto& [version, model] : entry.serving) {
    if (old.contains(version) && old[version] == model) {
      old.erase(version);
      continue;
    }
    Log(LogLevel::kInfo, "loaded model '", name, "' version ", version, " in ",
        std::chrono::ceil<std::chrono::milliseconds>(model->load_time).count(), " ms");
  }
  for (auto& [version, model] : old) {
    if (!entry.serving.contains(version)) {
      Log(LogLevel::kInfo, "unloaded model '", name, "' version ", version);
    }
    const std::lock_guard lock(retired_mutex_);
    retired_.push_back(std::move(model));
  }
  ReleaseRetired();
}

// Each list costs time for every model, so a large repository shows its progress in steps.
void Repository::PublishProgress() {
  constexpr size_t kSteps = 32;
  if (++unpublished_changes_ * kSteps >= entries_.size()) Publish();
}

void Repository::Publish() {
  unpublished_changes_ = 0;
  std::vector<ModelListing> listings;
  for (const auto& [name, entry] : entries_) {
    const std::string reason = Abridge(entry.failure.message());
    for (const auto& [version, model] : entry.serving) {
      listings.push_back({name, version, ModelState::kReady, reason, model});
    }
    if (!entry.files) continue;
    // One more row tells of what is not serving.
    const bool tried = entry.loading || !entry.failure.ok();
    const auto& present = entry.files->versions;
    const int64_t highest = present.empty() ? 1 : present.rbegin()->first;
    const int64_t version =
        tried && entry.attempted_version != 0 ? entry.attempted_version : highest;
    if (entry.serving.contains(version) || (!tried && !entry.serving.empty())) continue;
    ModelState state = entry.loading ? ModelState::kLoading : ModelState::kFailed;
    if (!tried)
      state = options_.mode == ControlMode::kPoll ? ModelState::kLoading : ModelState::kUnloaded;
    listings.push_back({name, version, state, reason});
  }
  catalog_.Publish(listings);
}

}  // namespace tenon
