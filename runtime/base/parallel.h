// What a kernel needs of threads, without the pool's own headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace tenon {

class ThreadPool;

using RangeFunction = absl::FunctionRef<void(int64_t begin, int64_t end)>;

// Calls `body` on ranges that together cover [0, count), and returns when all are done. The work is
// split only if `pool` has idle workers and `cycles_per_item`, a rough guess, says that it pays.
// The ranges vary from call to call, so the result must not depend on them. `pool` may be null.
void ParallelFor(ThreadPool* pool, int64_t count, int64_t cycles_per_item, RangeFunction body);

// This thread's own aligned, padded work space, valid until its next call. It is kept for the life
// of the thread: ask for a cache-sized block, never for one that grows with a tensor.
std::byte* ThreadScratch(size_t bytes);
// Another, for a kernel that calls those that use the first.
std::byte* OuterThreadScratch(size_t bytes);

}  // namespace tenon
