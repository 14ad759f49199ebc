#include "runtime/graph/weight_store.h"

#include "runtime/base/arithmetic.h"

namespace tenon {

absl::StatusOr<Buffer> WeightStore::Allocate(size_t bytes) {
  // A large network's layers share chunks that are big enough for huge pages.
  constexpr size_t kChunkBytes = 16 << 20;
  bytes_ += bytes;
  if (bytes_ < kChunkBytes || bytes > kChunkBytes / 4) return Buffer::Allocate(bytes, budget_);
  const size_t length = RoundUp(bytes + 1, kAlignment);
  if (spare_.size() < length) {
    TENON_ASSIGN_OR_RETURN(spare_, Buffer::Allocate(kChunkBytes, budget_));
  }
  return std::exchange(spare_, spare_.Slice(length, spare_.size() - length)).Slice(0, bytes);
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
