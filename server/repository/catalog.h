// What the repository holds at one moment, for requests to read without a lock.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/base/published.h"
#include "server/repository/model.h"

namespace tenon {

enum class ModelState : uint8_t { kReady, kLoading, kFailed, kUnloaded };

struct ModelListing {
  std::string name;
  int64_t version = 0;
  ModelState state = ModelState::kUnloaded;
  // Why the last load failed.
  std::string reason;
  // Set if it is ready.
  ModelHandle model;
};

// Thread-safe.
class Catalog {
 public:
  // The highest ready version if `version` is 0. UNAVAILABLE while it loads; else NOT_FOUND.
  absl::StatusOr<ModelHandle> Find(const std::string& name, int64_t version) const;
  // By name, then version.
  std::vector<ModelListing> List() const;

  // The caller keeps the models alive until it has published a list without them.
  void Publish(const std::vector<ModelListing>& listings);

 private:
  struct Row {
    ModelState state;
    std::string reason;
    std::weak_ptr<const Model> model;
  };
  using Rows = std::map<std::string, std::map<int64_t, Row>>;

  Published<Rows> rows_;
};

}  // namespace tenon
