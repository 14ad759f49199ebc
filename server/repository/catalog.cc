#include "server/repository/catalog.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tenon {

absl::StatusOr<ModelHandle> Catalog::Find(const std::string& name, int64_t version) const {
  const Rows& rows = rows_.Get();
  const auto found = rows.find(name);
  if (found == rows.end()) return absl::NotFoundError(absl::StrCat("unknown model '", name, "'"));
  const Row* unready = nullptr;
  std::vector<int64_t> others;
  for (auto next = found->second.rbegin(); next != found->second.rend(); ++next) {
    const auto& [number, row] = *next;
    const bool wanted = version == 0 || version == number;
    if (row.state != ModelState::kReady) {
      if (wanted && unready == nullptr) unready = &row;
    } else if (!wanted) {
      others.insert(others.begin(), number);
    } else if (ModelHandle model = row.model.lock()) {
      return model;
    } else {
      return Find(name, version);  // It has just been replaced.
    }
  }
  const std::string which = version == 0 ? absl::StrCat("model '", name, "'")
                                         : absl::StrCat("version ", version, " of '", name, "'");
  if (unready != nullptr && unready->state == ModelState::kLoading) {
    return absl::UnavailableError(which + " is still loading");
  }
  if (unready != nullptr && unready->state == ModelState::kFailed) {
    return absl::NotFoundError(absl::StrCat(which, " failed to load: ", unready->reason));
  }
  return absl::NotFoundError(absl::StrCat(which, " is not loaded",
                                          others.empty() ? "" : "; the versions loaded are ",
                                          absl::StrJoin(others, ", ")));
}

std::vector<ModelListing> Catalog::List() const {
  std::vector<ModelListing> listings;
  for (const auto& [name, versions] : rows_.Get()) {
    for (const auto& [version, row] : versions) {
      listings.push_back({name, version, row.state, row.reason, row.model.lock()});
      if (row.state == ModelState::kReady && !listings.back().model) return List();
    }
  }
  return listings;
}

void Catalog::Publish(const std::vector<ModelListing>& listings) {
  Rows rows;
  for (const ModelListing& each : listings) {
    rows[each.name][each.version] = {each.state, each.reason, each.model};
  }
  rows_.Set(std::move(rows));
}

}  // namespace tenon
