#include "runtime/base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "runtime/base/bytes.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

// Huge pages spare most of the cost of first touching memory, and of TLB misses after.
void AskForHugePages(void* start, size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  if (size >= 2 * kHugePage && std::align(kHugePage, kHugePage, start, size) != nullptr) {
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace

absl::StatusOr<Buffer> Buffer::Allocate(size_t size, MemoryBudget* budget) {
  if (budget != nullptr) TENON_RETURN_IF_ERROR(budget->Reserve(size));
  // Aligning by hand keeps small buffers on malloc's fast path, which aligned_alloc leaves.
  size_t space = size + kAlignment + kTailPadding;
  const bool fits = size <= std::numeric_limits<ptrdiff_t>::max() / 2;
  void* const block = fits ? std::malloc(space) : nullptr;
  const auto release = [block, size, budget](std::byte*) {
    std::free(block);
    if (budget != nullptr) budget->Release(size);
  };
  if (block == nullptr) {
    release(nullptr);
    return Exhausted("not enough memory: the system refused ", size, " bytes");
  }
  AskForHugePages(block, size);
  void* aligned = block;
  auto* data = static_cast<std::byte*>(std::align(kAlignment, size, aligned, space));
  std::memset(data + size, 0, kTailPadding);
  return Buffer(std::shared_ptr<std::byte>(data, release), size, size);
}

absl::StatusOr<Buffer> Buffer::CopyOf(std::span<const std::byte> bytes, MemoryBudget* budget) {
  TENON_ASSIGN_OR_RETURN(Buffer copy, Allocate(bytes.size(), budget));
  CopyBytes(bytes, copy.data());
  return copy;
}

Buffer Buffer::Slice(size_t offset, size_t size) const {
  assert(offset <= size_ && size <= size_ - offset);
  return {std::shared_ptr<std::byte>(data_, data() + offset), size, whole_size_};
}

void Buffer::Prefault() const {
  constexpr size_t kLeastBytes = 64 << 10;
  static const auto page = static_cast<size_t>(getpagesize());
  void* start = data();
  size_t size = size_;
  if (size >= kLeastBytes && std::align(page, page, start, size) != nullptr) {
    madvise(start, size / page * page, MADV_POPULATE_WRITE);
  }
}

}  // namespace tenon
