#include "runtime/kernels/vector/lines.h"

#include <algorithm>

#include "runtime/base/arithmetic.h"
#include "runtime/base/parallel.h"

namespace tenon {

void ForEachLineGroup(
    ThreadPool* pool, int64_t outer, int64_t size, int64_t inner, double cycles_per_element,
    absl::FunctionRef<void(int64_t element, int64_t line, const Lines& lines)> visit) {
  const auto line_cycles = static_cast<int64_t>(cycles_per_element * size);
  if (inner == 1) {
    constexpr int64_t kRowOverhead = 10;
    return ParallelFor(pool, outer, line_cycles + kRowOverhead, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += kMaxLinesAtOnce) {
        visit(row * size, row, {std::min(kMaxLinesAtOnce, end - row), size, 1});
      }
    });
  }
  const int64_t groups = DivideRoundingUp(inner, kMaxLinesAtOnce);
  const int64_t group_cycles = line_cycles * std::min(inner, kMaxLinesAtOnce);
  ParallelFor(pool, outer * groups, group_cycles, [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      const int64_t plane = group / groups;
      const int64_t column = group % groups * kMaxLinesAtOnce;
      visit(plane * size * inner + column, plane * inner + column,
            {std::min(kMaxLinesAtOnce, inner - column), size, inner});
    }
  });
}

}  // namespace tenon
