// Shares out the lines along one axis of a tensor.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/kernels/vector/loops.h"

namespace tenon {

class ThreadPool;

// The most lines in one call of a visitor, so that their results fit on the stack.
inline constexpr int64_t kMaxLinesAtOnce = 256;

// Visits the lines along the middle axis of [outer, size, inner] in groups, with threads. `element`
// is the position of a group's first element, and `line` is the number of its first line.
void ForEachLineGroup(
    ThreadPool* pool, int64_t outer, int64_t size, int64_t inner, double cycles_per_element,
    absl::FunctionRef<void(int64_t element, int64_t line, const Lines& lines)> visit);

}  // namespace tenon
