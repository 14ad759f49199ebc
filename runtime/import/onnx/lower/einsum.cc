// Einsum, as transposes, sums and matrix products taken from left to right.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/import/onnx/operators.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/gather_elements.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/reshape.h"

namespace tenon::onnx {
namespace {

// A tensor with a label for each axis. Those of an ellipsis are kLastEllipsisLabel and the
// characters before it, which sort before any letter.
struct Term {
  ValueId value;
  std::string labels;
};
constexpr char kLastEllipsisLabel = '@';

bool HasLabel(absl::string_view labels, char label) {
  return labels.find(label) != absl::string_view::npos;
}

// Those of `labels` that are, or are not, among `others`.
std::string LabelsAmong(std::string labels, absl::string_view others, bool among = true) {
  std::erase_if(labels, [&](char label) { return HasLabel(others, label) != among; });
  return labels;
}

std::string EllipsisLabels(int count) {
  std::string labels;
  for (int i = count - 1; i >= 0; --i) labels.push_back(static_cast<char>(kLastEllipsisLabel - i));
  return labels;
}

// The labels of one part of the equation, with an ellipsis of `ellipsis_rank` axes spelled out.
std::string ParseLabels(NodeContext& n, absl::string_view text, int ellipsis_rank) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits("...", 1));
  n.Check(std::ranges::all_of(sides.first + sides.second, absl::ascii_isalpha),
          "its equation must be made of letters, with at most one ellipsis in each term");
  const bool has_ellipsis = sides.first.size() < text.size();
  return sides.first + EllipsisLabels(has_ellipsis ? ellipsis_rank : 0) + sides.second;
}

// `order` holds each of the term's labels, which are distinct.
ValueId Arranged(NodeContext& n, const Term& term, absl::string_view order) {
  if (term.labels == order) return term.value;
  std::vector<int64_t> permutation;
  for (const char label : order)
    permutation.push_back(static_cast<int64_t>(term.labels.find(label)));
  return n.Permuted(term.value, permutation);
}

// Takes the diagonal of each pair of axes with one label.
Term WithoutRepeats(NodeContext& n, Term term) {
  for (int64_t axis = std::ssize(term.labels) - 1; axis > 0; --axis) {
    const auto twin = static_cast<int64_t>(term.labels.find(term.labels[axis]));
    if (twin == axis) continue;
    const ValueId x = term.value;
    const ValueId positions = n.Reshaped(n.Iota(n.Size(x, twin)), {n.Size(x, axis)});
    // Along the later axis, each cell picks its own position along the earlier one.
    const ValueId picked_shape =
        n.Joined({n.Sizes(x, 0, axis), n.List({1}), n.Sizes(x, axis + 1, kToEnd)});
    const ValueId indices = n.Add(Expand{}, {n.AlongAxis(positions, x, twin), picked_shape});
    term.value = n.Add(Squeeze{}, {n.Add(GatherElements{axis}, {x, indices}), n.List({axis})});
    term.labels.erase(axis, 1);
  }
  return term;
}

Term SummedDownTo(NodeContext& n, const Term& term, absl::string_view kept) {
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!HasLabel(kept, term.labels[axis])) axes.push_back(axis);
  }
  if (axes.empty()) return term;
  return {n.Add(Reduce{}, {term.value, n.List(axes)}), LabelsAmong(term.labels, kept)};
}

// x with its axes from `first` up to `second` made into one, and those after into another.
ValueId AsMatrices(NodeContext& n, ValueId x, int64_t first, int64_t second) {
  const auto product = [&](int64_t begin, int64_t end) {
    ValueId size = n.List({1});
    for (int64_t axis = begin; axis < end; ++axis) size = n.Times(size, n.Size(x, axis));
    return size;
  };
  return n.Reshaped(x, {n.Sizes(x, 0, first), product(first, second), product(second, n.Rank(x))});
}

// The product of two terms, summed over their common labels but for those in `kept`.
Term Contract(NodeContext& n, const Term& a, const Term& b, absl::string_view kept) {
  const std::string common = LabelsAmong(a.labels, b.labels);
  const std::string batch = LabelsAmong(common, kept);
  const std::string summed = LabelsAmong(common, kept, false);
  const std::string rows = LabelsAmong(a.labels, common, false);
  const std::string columns = LabelsAmong(b.labels, common, false);
  const int64_t batch_end = std::ssize(batch);
  const int64_t rows_end = batch_end + std::ssize(rows);
  const int64_t summed_end = batch_end + std::ssize(summed);
  ValueId left = Arranged(n, a, batch + rows + summed);
  ValueId right = Arranged(n, b, batch + summed + columns);
  const ValueId row_sizes = n.Sizes(left, batch_end, rows_end);
  const ValueId column_sizes = n.Sizes(right, summed_end, kToEnd);
  if (!n.builder().status().ok()) return {kNoValue, batch + rows + columns};

  // MatMul broadcasts batch axes only, and could not tell apart summed axes that are joined.
  const auto left_depth = std::span(n.fact(left).shape).subspan(rows_end);
  const auto right_depth = std::span(n.fact(right).shape).subspan(batch_end, summed.size());
  if (!std::ranges::equal(left_depth, right_depth) &&
      (summed.size() > 1 || left_depth[0] == 1 || right_depth[0] == 1)) {
    left = n.Add(Expand{}, {left, n.Sizes(right, batch_end, summed_end)});
    right = n.Add(Expand{}, {right, n.Joined({n.Sizes(left, rows_end, kToEnd), column_sizes})});
  }
  left = AsMatrices(n, left, batch_end, rows_end);
  right = AsMatrices(n, right, batch_end, summed_end);
  const ValueId product = summed.empty() ? n.Times(left, right) : n.Add(MatMul{}, {left, right});
  return {n.Reshaped(product, {n.Sizes(product, 0, batch_end), row_sizes, column_sizes}),
          batch + rows + columns};
}

// Without an arrow, the result has the ellipsis and then the letters that occur once, sorted.
std::string ImpliedLabels(const std::string& all, int ellipsis_rank) {
  std::string once;
  for (const char label : all) {
    if (label > kLastEllipsisLabel && std::ranges::count(all, label) == 1) once.push_back(label);
  }
  std::ranges::sort(once);
  return EllipsisLabels(ellipsis_rank) + once;
}

ValueIds LowerEinsum(NodeContext& n) {
  constexpr size_t kMaxOperands = 64;
  const std::string equation =
      absl::StrReplaceAll(n.Required<std::string>("equation"), {{" ", ""}});
  const Names sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const Names parts = absl::StrSplit(sides[0], ',');
  const ValueIds inputs = n.InputsFrom(0);
  n.Check(inputs.size() <= kMaxOperands, "it has too many inputs");
  if (!n.Check(parts.size() == inputs.size(), "its equation needs a term for each input"))
    return {};

  std::vector<Term> terms;
  std::string all;
  int ellipsis_rank = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto letters = static_cast<int>(ParseLabels(n, parts[i], 0).size());
    const int rank = n.Rank(inputs[i]);
    ellipsis_rank = std::max(ellipsis_rank, rank - letters);
    const std::string labels = ParseLabels(n, parts[i], rank - letters);
    if (!n.Check(labels.size() == rank, "its equation does not fit an input's rank")) return {};
    all += labels;
    terms.push_back(WithoutRepeats(n, {inputs[i], labels}));
  }
  const std::string result = sides.size() == 2 ? ParseLabels(n, sides[1], ellipsis_rank)
                                               : ImpliedLabels(all, ellipsis_rank);
  const auto is_sound = [&](char label) {
    return HasLabel(all, label) && std::ranges::count(result, label) == 1;
  };
  if (!n.Check(std::ranges::all_of(result, is_sound),
               "each label of its result must occur there once, and in an input")) {
    return {};
  }

  Term total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string kept = result;
    for (size_t later = i + 1; later < terms.size(); ++later) kept += terms[later].labels;
    const Term left = SummedDownTo(n, total, kept + terms[i].labels);
    total = Contract(n, left, SummedDownTo(n, terms[i], kept + total.labels), kept);
  }
  return {Arranged(n, SummedDownTo(n, total, result), result)};
}

}  // namespace

OperatorTable EinsumOperators() {
  return {
      {"Einsum", LowerEinsum},
  };
}

}  // namespace tenon::onnx
