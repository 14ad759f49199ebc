#include "runtime/graph/weight_store.h"

namespace tenon {

absl::StatusOr<Buffer> WeightStore::Allocate(size_t bytes) {
  bytes_ += bytes;
  return Buffer::Allocate(bytes, budget_);
}

// An address identifies a constant, since packing is the last step of a load and makes no new ones.
std::string WeightStore::Key(const std::vector<const Fact*>& sources, absl::string_view form) {
  std::string key(form);
  for (const Fact* source : sources) {
    key += '|';
    if (source == nullptr || !source->constant) continue;
    absl::StrAppend(&key, reinterpret_cast<uintptr_t>(source->constant->bytes().data()),
                    source->ToString());
  }
  return key;
}

}  // namespace tenon
