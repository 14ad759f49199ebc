#include "runtime/ops/suppression.h"

#include <algorithm>

namespace tenon {
namespace {

float IntersectionOverUnion(const DetectionBox& a, const DetectionBox& b) {
  const float area_a = (a.bottom - a.top) * (a.right - a.left);
  const float area_b = (b.bottom - b.top) * (b.right - b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  if (height <= 0 || width <= 0) return 0;
  return height * width / (area_a + area_b - height * width);
}

}  // namespace

size_t SuppressOverlaps(std::span<ScoredIndex> candidates,
                        absl::FunctionRef<DetectionBox(int64_t index)> box_of, float threshold,
                        std::span<KeptBox> kept) {
  // A heap, because most candidates are never reached.
  const auto is_worse = [](const ScoredIndex& a, const ScoredIndex& b) { return Outranks(b, a); };
  std::ranges::make_heap(candidates, is_worse);
  size_t count = 0;
  while (count < kept.size() && !candidates.empty()) {
    std::ranges::pop_heap(candidates, is_worse);
    const KeptBox next = {candidates.back(), box_of(candidates.back().index)};
    candidates = candidates.first(candidates.size() - 1);
    const auto hides = [&](const KeptBox& better) {
      return IntersectionOverUnion(better.box, next.box) > threshold;
    };
    if (std::ranges::none_of(kept.first(count), hides)) kept[count++] = next;
  }
  return count;
}

}  // namespace tenon
