#include "runtime/exec/arena_layout.h"

#include <algorithm>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"

namespace tenon {
namespace {

size_t BlockLength(size_t bytes) { return RoundUp(bytes + kTailPadding, kAlignment); }

}  // namespace

size_t ArenaLayout::Take(size_t bytes) {
  const size_t length = BlockLength(bytes);
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->second >= length && (best == gaps_.end() || gap->second < best->second)) best = gap;
  }
  // A gap at the very end can grow.
  if (best == gaps_.end() && !gaps_.empty()) {
    if (const auto last = std::prev(best); last->first + last->second == size_) best = last;
  }
  size_t offset = size_;
  if (best != gaps_.end()) {
    offset = best->first;
    if (best->second > length) gaps_[offset + length] = best->second - length;
    gaps_.erase(best);
  }
  size_ = std::max(size_, offset + length);
  return offset;
}

void ArenaLayout::Return(size_t offset, size_t bytes) {
  const auto gap = gaps_.emplace(offset, BlockLength(bytes)).first;
  const auto join_next = [&](auto first) {
    const auto second = std::next(first);
    if (second == gaps_.end() || first->first + first->second != second->first) return;
    first->second += second->second;
    gaps_.erase(second);
  };
  join_next(gap);
  if (gap != gaps_.begin()) join_next(std::prev(gap));
}

}  // namespace tenon
