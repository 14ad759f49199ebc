// Operators that pick elements by position.
#include <bit>
#include <limits>

#include "runtime/import/tflite/operators.h"
#include "runtime/import/tflite/weights.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/gather_nd.h"
#include "runtime/ops/non_zero.h"
#include "runtime/ops/range.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/select.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/transpose.h"
#include "runtime/tensor/elements.h"

namespace tenon::tflite {
namespace {

// Bounds of a Slice that lie past either end of any axis.
constexpr int64_t kPastTheEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kBeforeTheStart = -kPastTheEnd;

// `if_negative` where `test` is below 0, else `otherwise`.
ValueId BySign(Lowering& n, ValueId test, ValueId if_negative, ValueId otherwise) {
  return n.Add(Select{},
               {n.Combine(BinaryKind::kLess, test, n.Integers({0})), if_negative, otherwise});
}

// The operands of a Slice, gathered axis by axis.
struct SliceBounds {
  void Add(int64_t axis, ValueId start, ValueId end, ValueId step) {
    axes.push_back(axis);
    starts.push_back(start);
    ends.push_back(end);
    steps.push_back(step);
  }
  ValueId Apply(Lowering& n, ValueId x) const {
    if (axes.empty()) return x;
    return n.Add(Slice{}, {x, n.Joined(starts), n.Joined(ends), n.Integers(axes), n.Joined(steps)});
  }

  std::vector<int64_t> axes;
  ValueIds starts;
  ValueIds ends;
  ValueIds steps;
};

// The length of a vector that has an entry for some of the axes.
int64_t LengthOf(Lowering& n, ValueId list) {
  const Fact& fact = n.fact(list);
  if (!fact.is_concrete()) {
    n.Fail(Unsupported("a list of axes or bounds must have a fixed length"));
  } else if (fact.num_elements() > kMaxRank) {
    n.Fail(Invalid("a list of axes or bounds has more than ", kMaxRank, " entries"));
  }
  return n.ok() ? fact.num_elements() : 0;
}

// Entry `i` of STRIDED_SLICE, where it takes a range of `axis`.
void AddStridedRange(Lowering& n, int i, int64_t axis, SliceBounds& bounds) {
  const auto& options = n.options<schema::StridedSliceOptions>();
  const bool from_edge = (options.begin_mask() >> i & 1) != 0;
  const bool to_edge = (options.end_mask() >> i & 1) != 0;
  const ValueId step = n.Entry(n.List(3), i);
  if (from_edge && to_edge && n.fact(step).Scalar() == 1) return;

  const ValueId start =
      from_edge ? BySign(n, step, n.Integers({-1}), n.Integers({0})) : n.Entry(n.List(1), i);
  ValueId end = n.Entry(n.List(2), i);
  if (to_edge) {
    end = BySign(n, step, n.Integers({kBeforeTheStart}), n.Integers({kPastTheEnd}));
  } else if (options.offset()) {
    const ValueId size = n.SizeAlong(n.Raw(0), axis);
    const ValueId position = BySign(n, start, n.Combine(BinaryKind::kAdd, start, size), start);
    end = n.Combine(BinaryKind::kAdd, position, end);
  }
  bounds.Add(axis, start, end, step);
}

// Where it takes one index. If that is out of range the slice is empty, which Squeeze refuses.
void AddStridedIndex(Lowering& n, int i, int64_t axis, SliceBounds& bounds) {
  const bool from_edge = (n.options<schema::StridedSliceOptions>().begin_mask() >> i & 1) != 0;
  const ValueId start = from_edge ? n.Integers({0}) : n.Entry(n.List(1), i);
  const ValueId next = n.Combine(BinaryKind::kAdd, start, n.Integers({1}));
  const ValueId is_last = n.Combine(BinaryKind::kEqual, start, n.Integers({-1}));
  bounds.Add(axis, start, n.Add(Select{}, {is_last, n.Integers({kPastTheEnd}), next}),
             n.Integers({1}));
}

}  // namespace

void LowerStridedSlice(Lowering& n) {
  const auto& options = n.options<schema::StridedSliceOptions>();
  ValueId x = n.Movable(0);
  const int rank = n.RankOf(x);
  const int64_t count = LengthOf(n, n.List(1));
  const auto listed = static_cast<uint32_t>((uint64_t{1} << count) - 1);
  const uint32_t ellipsis = options.ellipsis_mask() & listed;
  const uint32_t new_axes = options.new_axis_mask() & listed & ~ellipsis;
  const int64_t skipped = rank - (count - std::popcount(ellipsis | new_axes));
  if (std::popcount(ellipsis) > 1) return n.Fail(Invalid("there is more than one ellipsis"));
  if (skipped < 0) return n.Fail(Invalid("there are too many bounds for rank ", rank));

  SliceBounds bounds;
  std::vector<int64_t> removed;
  std::vector<int64_t> inserted;
  int64_t axis = 0;
  for (int i = 0; i < count; ++i) {
    if ((ellipsis >> i & 1) != 0) {
      axis += skipped;
    } else if ((new_axes >> i & 1) != 0) {
      inserted.push_back(axis - std::ssize(removed) + std::ssize(inserted));
    } else if ((options.shrink_axis_mask() >> i & 1) != 0) {
      removed.push_back(axis);
      AddStridedIndex(n, i, axis++, bounds);
    } else {
      AddStridedRange(n, i, axis++, bounds);
    }
  }
  x = bounds.Apply(n, x);
  if (!removed.empty()) x = n.Add(Squeeze{}, {x, n.Integers(removed)});
  if (!inserted.empty()) x = n.Add(Unsqueeze{}, {x, n.Integers(inserted)});
  n.WriteMoved(x, 0);
}

void LowerSlice(Lowering& n) {
  const ValueId x = n.Movable(0);
  const int rank = n.RankOf(x);
  if (LengthOf(n, n.List(1)) != rank || LengthOf(n, n.List(2)) != rank) {
    return n.Fail(Invalid("begin and size need an entry for each of ", rank, " axes"));
  }
  SliceBounds bounds;
  ValueIds sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const ValueId begin = n.Entry(n.List(1), axis);
    const ValueId size = sizes.emplace_back(n.Entry(n.List(2), axis));
    if (n.fact(begin).Scalar() == 0 && n.fact(size).Scalar() == -1) continue;
    const ValueId end =
        BySign(n, size, n.Integers({kPastTheEnd}), n.Combine(BinaryKind::kAdd, begin, size));
    // Slice would count a negative begin from the end; this makes it empty instead.
    bounds.Add(axis, BySign(n, begin, n.Integers({kPastTheEnd}), begin), end, n.Integers({1}));
  }
  const ValueId sliced = bounds.Apply(n, x);

  // Slice stops at the edge. Reshaping to the sizes asked for makes an overrun an error.
  for (int axis = 0; axis < rank; ++axis) {
    const ValueId found = n.SizeAlong(sliced, axis);
    const std::optional<double> size = n.fact(sizes[axis]).Scalar();
    if (!size || size == -1)
      sizes[axis] = size ? found : BySign(n, sizes[axis], found, sizes[axis]);
  }
  n.WriteMoved(n.Add(Reshape{}, {sliced, n.Joined(sizes)}), 0);
}

void LowerReverse(Lowering& n) {
  const ValueId axes = n.List(1);
  const auto each = [&n, count = LengthOf(n, axes)](int64_t value) {
    return n.Integers(std::vector<int64_t>(count, value));
  };
  n.WriteMoved(n.Add(Slice{}, {n.Movable(0), each(-1), each(kBeforeTheStart), axes, each(-1)}), 0);
}

void LowerGather(Lowering& n) {
  const auto& options = n.options<schema::GatherOptions>();
  const ValueId indices = n.Raw(1);
  const int64_t batch_dims =
      options.batch_dims() + (options.batch_dims() < 0 ? n.RankOf(indices) : 0);
  n.WriteMoved(n.Add(Gather{options.axis(), batch_dims, /*negative_from_end=*/false},
                     {n.Movable(0), indices}),
               0);
}

void LowerGatherNd(Lowering& n) {
  n.WriteMoved(n.Add(GatherNd{.negative_from_end = false}, {n.Movable(0), n.Raw(1)}), 0);
}

void LowerEmbeddingLookup(Lowering& n) {
  const TensorSpec& table = n.input(1);
  const ValueId ids = n.Raw(0);
  const auto rows_of = [&](ValueId source) {
    return n.Add(Gather{.negative_from_end = false}, {source, ids});
  };
  if (!table.is_quantized() || !IsFloat(n.output().info.type)) {
    return n.WriteMoved(rows_of(n.Movable(1)), 1);
  }
  // Only the rows that are picked become floats. LiteRT takes their zero point to be 0.
  const WeightScales scales = ScalesOf(n, table, 0);
  if (!n.Check(CheckSymmetricWeights(table))) return;
  if (!table.is_per_axis()) return n.Write(n.Dequantized(rows_of(n.Raw(1)), table));
  TensorShape column(table.info.shape.size(), 1);
  column[0] = table.info.shape[0];
  const ValueId row_scales = n.builder().Constant(
      TensorOfDoubles(DataType::kFloat32, column, {scales.scales.begin(), scales.scales.end()}));
  n.Write(n.Combine(BinaryKind::kMul, n.Converted(rows_of(n.Raw(1)), DataType::kFloat32),
                    rows_of(row_scales)));
}

void LowerOneHot(Lowering& n) {
  const ValueId indices = n.Converted(n.Raw(0), DataType::kInt64);
  const int rank = n.RankOf(indices) + 1;
  const absl::StatusOr<int> axis = ResolveAxis(n.options<schema::OneHotOptions>().axis(), rank);
  if (!n.Check(axis.status())) return;
  const auto scalar = [&](int64_t value) { return n.builder().Scalar(DataType::kInt64, value); };
  const ValueId depth = n.Add(Reshape{}, {n.List(1), n.Integers({})});
  std::vector<int64_t> along_axis(rank - *axis, 1);
  along_axis[0] = -1;
  const ValueId positions =
      n.Add(Reshape{}, {n.Add(Range{}, {scalar(0), depth, scalar(1)}), n.Integers(along_axis)});
  const ValueId is_hot =
      n.Combine(BinaryKind::kEqual, n.Add(Unsqueeze{}, {indices, n.Integers({*axis})}), positions);
  const auto single = [&](int input) { return n.Add(Reshape{}, {n.Real(input), n.Integers({})}); };
  n.Write(n.Add(Select{}, {is_hot, single(2), single(3)}));
}

void LowerWhere(Lowering& n) { n.Write(n.Add(Transpose{}, {n.Add(NonZero{}, {n.Raw(0)})})); }

}  // namespace tenon::tflite
