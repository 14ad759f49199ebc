#include "runtime/passes/permutations.h"

#include <algorithm>
#include <numeric>

#include "runtime/ops/concat.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/shape.h"

namespace tenon {
namespace {

// Axes of the source that become axes [begin, end) of a view's result.
struct AxisGroup {
  int64_t position;  // Among the source's axes.
  size_t begin;
  size_t end;
  Permutation sources;
};

// Pairs runs of axes before and after a view that hold the same number of elements.
std::optional<std::vector<AxisGroup>> GroupAxes(const Dims& before, const Permutation& order,
                                                const Dims& after) {
  std::vector<AxisGroup> groups;
  size_t i = 0;
  for (size_t j = 0; j < after.size();) {
    const bool unit_before = i < before.size() && before[i] == 1;
    if (unit_before && after[j] != 1) {
      ++i;
      continue;
    }
    if (!unit_before && after[j] == 1) {
      // A new axis of size 1 stays beside its neighbour.
      groups.push_back({groups.empty() ? -1 : groups.back().position, j, j + 1});
      ++j;
      continue;
    }
    AxisGroup group = {.begin = j};
    Dim taken = 1;
    Dim made = after[j++];
    while (group.sources.empty() || taken != made) {
      if (made / taken * taken != made) {
        if (j == after.size()) return std::nullopt;
        made = made * after[j++];
      } else {
        if (i == before.size()) return std::nullopt;
        if (before[i] != 1 || made == 1) group.sources.push_back(order[i]);
        taken = taken * before[i++];
      }
    }
    group.position = std::ranges::min(group.sources);
    group.end = j;
    groups.push_back(std::move(group));
  }
  return groups;
}

// An operand that reshapes `source` to `dims`, of which each is a number or one of the source's
// own dimensions, but for one at most.
std::optional<ValueId> ShapeOperand(Rewriter& r, ValueId source, const Dims& dims) {
  if (const auto numbers = AsNumbers(dims)) return r.Integers(*numbers);
  const Dims& own = r.fact(source).shape;
  ValueIds pieces;
  int computed = 0;
  for (const Dim& dim : dims) {
    const auto found = std::ranges::find(own, dim);
    if (dim.is_number() || found == own.end()) {
      computed += dim.is_number() ? 0 : 1;
      pieces.push_back(r.Integers({dim.is_number() ? dim.number() : -1}));
    } else {
      pieces.push_back(
          r.Add(Gather{}, {r.Add(Shape{}, {source}), r.Integers({found - own.begin()})}));
    }
  }
  if (computed > 1) return std::nullopt;
  return r.Add(Concat{}, pieces);
}

}  // namespace

int64_t Transposed::SourceAxis(int64_t axis) const { return order[PositiveAxis(axis, rank())]; }

std::optional<Transposed> AsTransposed(const Rewriter& r, ValueId value) {
  const auto transpose = r.From<Transpose>(value);
  if (!transpose || !r.fact(transpose.input(0)).has_rank) return std::nullopt;
  std::optional<Permutation> order = r.fact(transpose.input(1)).Integers();
  if (!order) return std::nullopt;
  for (int64_t& axis : *order) axis = PositiveAxis(axis, static_cast<int>(order->size()));
  return Transposed{transpose.input(0), *std::move(order)};
}

Permutation Inverse(const Permutation& order) {
  Permutation inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

ValueId AddTranspose(Rewriter& r, ValueId value, Permutation order) {
  if (const std::optional<Transposed> earlier = AsTransposed(r, value)) {
    value = earlier->source;
    for (int64_t& axis : order) axis = earlier->SourceAxis(axis);
  }
  return std::ranges::is_sorted(order) ? value : r.Add(Transpose{}, {value, r.Integers(order)});
}

std::optional<ValueId> SinkThroughView(Rewriter& r, const Transposed& input, const Dims& result) {
  const Dims& source = r.fact(input.source).shape;
  Dims before;
  for (const int64_t axis : input.order) before.push_back(source[axis]);
  if (Product(before) == 0 || Product(before) != Product(result)) return std::nullopt;
  auto groups = GroupAxes(before, input.order, result);
  if (!groups) return std::nullopt;
  std::ranges::stable_sort(*groups, {}, &AxisGroup::position);
  Dims dims;
  Permutation places;
  Permutation shuffle;
  for (const AxisGroup& group : *groups) {
    std::ranges::copy_if(group.sources, std::back_inserter(shuffle),
                         [&](int64_t axis) { return source[axis] != 1; });
    for (size_t axis = group.begin; axis < group.end; ++axis) {
      dims.push_back(result[axis]);
      places.push_back(static_cast<int64_t>(axis));
    }
  }
  ValueId arranged = input.source;
  if (!std::ranges::is_sorted(shuffle)) {
    // A transposition of its own pays only if what is left is likely to cancel.
    if (result.size() < 3 || input.order.back() == input.rank() - 1 ||
        places != ToChannelsLast(static_cast<int>(result.size()))) {
      return std::nullopt;
    }
    for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
      if (source[axis] == 1) shuffle.insert(shuffle.begin(), axis);
    }
    arranged = AddTranspose(r, arranged, shuffle);
  }
  const std::optional<ValueId> shape = ShapeOperand(r, arranged, dims);
  if (!shape) return std::nullopt;
  return AddTranspose(r, r.Add(Reshape{}, {arranged, *shape}), Inverse(places));
}

}  // namespace tenon
