#include "runtime/exec/plan_cache.h"

namespace tenon {

std::shared_ptr<const Stage> PlanCache::Find(absl::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return *found->second;
}

void PlanCache::Insert(std::shared_ptr<const Stage> stage) {
  constexpr size_t kMaxStages = 512;
  constexpr size_t kMaxBytes = 16 << 20;
  const std::lock_guard lock(mutex_);
  if (by_key_.contains(stage->key)) return;  // Another run planned it meanwhile.
  bytes_ += stage->Footprint();
  newest_first_.push_front(std::move(stage));
  by_key_[newest_first_.front()->key] = newest_first_.begin();
  while (by_key_.size() > kMaxStages || (bytes_ > kMaxBytes && by_key_.size() > 1)) {
    bytes_ -= newest_first_.back()->Footprint();
    by_key_.erase(newest_first_.back()->key);
    newest_first_.pop_back();
  }
}

}  // namespace tenon
