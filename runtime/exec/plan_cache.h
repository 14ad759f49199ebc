#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "runtime/exec/stage.h"

namespace tenon {

// One network's most recently used stages, bounded in count and bytes. Thread-safe.
class PlanCache {
 public:
  // Null if there is none.
  std::shared_ptr<const Stage> Find(absl::string_view key);
  void Insert(std::shared_ptr<const Stage> stage);

 private:
  using Order = std::list<std::shared_ptr<const Stage>>;

  std::mutex mutex_;
  Order newest_first_;
  absl::flat_hash_map<absl::string_view, Order::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace tenon
