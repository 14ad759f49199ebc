#include <algorithm>
#include <numeric>

#include "runtime/graph/infer.h"
#include "runtime/ops/arg_reduce.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/softmax.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/permutations.h"

namespace tenon {
namespace {

std::vector<int64_t> FirstAxes(int64_t count) {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Rewrites one node that reads a transposed value into one that reads its source, and transposes
// the result.
class TransposeSinker {
 public:
  TransposeSinker(Rewriter& r, const Node& node, Transposed input)
      : r_(r), node_(node), t_(std::move(input)), inputs_(Rewriter::With(node, 0, t_.source)) {}

  // For an operator whose inputs all line up with its output, so that each must be turned.
  Replacement SinkAllInputs() {
    inputs_ = node_.inputs;
    for (ValueId& input : inputs_) input = TurnedBack(input);
    const Concat* const concat = node_.op->As<Concat>();
    return concat == nullptr ? Transposing(node_.op) : OnSourceAxis(*concat);
  }

  Replacement SinkFirstInput() {
    const Op& op = *node_.op;
    if (op.traits().kind == OpKind::kView) return View();
    if (op.As<Transpose>()) {
      const auto order = r_.fact(node_.input(1)).Integers();
      return order ? Just(AddTranspose(r_, node_.inputs[0], *order)) : std::nullopt;
    }
    if (op.As<Shape>())
      return Just(r_.Add(Gather{}, {r_.Repeat(node_, inputs_)[0], r_.Integers(t_.order)}));
    if (const auto* quantize = op.As<Quantize>()) return OnScaleAxis(*quantize);
    if (const auto* dequantize = op.As<Dequantize>()) return OnScaleAxis(*dequantize);
    if (const auto* split = op.As<Split>()) return OnSourceAxis(*split);
    if (const auto* softmax = op.As<Softmax>()) return OnSourceAxis(*softmax);
    if (const auto* reduce = op.As<Reduce>()) return Reduction(*reduce);
    if (const auto* reduce = op.As<ArgReduce>()) return IndexReduction(*reduce);
    if (const auto* resize = op.As<Resize>()) return Resizing(*resize);
    if (op.As<Slice>()) return Slicing();
    if (op.As<Pad>()) return Padding();
    return std::nullopt;
  }

 private:
  // `value` with its axes in the source's order, and as many.
  ValueId TurnedBack(ValueId value) {
    const Fact& fact = r_.fact(value);
    if (fact.rank() == 0) return value;
    if (fact.rank() < t_.rank()) {
      value = r_.Add(Unsqueeze{}, {value, r_.Integers(FirstAxes(t_.rank() - fact.rank()))});
    }
    return AddTranspose(r_, value, Inverse(t_.order));
  }

  ValueIds Transposing(OpPtr op) {
    ValueIds outputs = r_.AddOp(std::move(op), inputs_, static_cast<int>(node_.outputs.size()));
    for (ValueId& output : outputs) output = AddTranspose(r_, output, t_.order);
    return outputs;
  }

  template <typename A>
  Replacement OnSourceAxis(A attributes) {
    attributes.axis = t_.SourceAxis(attributes.axis);
    return Transposing(MakeOp(attributes));
  }

  template <typename A>
  Replacement OnScaleAxis(A attributes) {
    if (Product(r_.fact(node_.inputs[1]).shape) == 1) return Transposing(node_.op);
    if (attributes.layout.block_size != 0 || !r_.fact(node_.inputs[1]).constant)
      return std::nullopt;
    attributes.layout.axis = t_.SourceAxis(attributes.layout.axis);
    return Transposing(MakeOp(attributes));
  }

  std::vector<int64_t> SourceAxes(std::vector<int64_t> axes) const {
    for (int64_t& axis : axes) axis = t_.SourceAxis(axis);
    return axes;
  }

  // Optional input `index` as axes of the source, which default to the first `count`.
  std::optional<std::vector<int64_t>> SourceAxesOperand(int index, const Dim& count) const {
    if (node_.input(index) == kNoValue) {
      return count.is_number() ? std::optional(SourceAxes(FirstAxes(count.number())))
                               : std::nullopt;
    }
    const auto axes = r_.fact(node_.input(index)).Integers();
    if (!axes || !ResolveAxes(*axes, t_.rank()).ok()) return std::nullopt;
    return SourceAxes(*axes);
  }

  // The transposition that is left once these axes of the source are gone.
  Replacement WithoutAxes(ValueId result, const std::vector<int64_t>& gone) {
    Permutation order;
    for (const int64_t axis : t_.order) {
      if (std::ranges::count(gone, axis) > 0) continue;
      order.push_back(axis -
                      std::ranges::count_if(gone, [&](int64_t other) { return other < axis; }));
    }
    return Just(AddTranspose(r_, result, order));
  }

  Replacement Reduction(const Reduce& reduce) {
    const auto axes = SourceAxesOperand(1, t_.rank());
    if (!axes) return std::nullopt;
    inputs_ = {t_.source, r_.Integers(*axes)};
    if (reduce.keep_dims) return Transposing(node_.op);
    return WithoutAxes(r_.Repeat(node_, inputs_)[0], *axes);
  }

  Replacement IndexReduction(ArgReduce reduce) {
    if (reduce.keep_dims) return OnSourceAxis(reduce);
    reduce.axis = t_.SourceAxis(reduce.axis);
    return WithoutAxes(r_.Add(reduce, inputs_), {reduce.axis});
  }

  Replacement Resizing(Resize resize) {
    resize.axes = SourceAxes(resize.axes.empty() ? FirstAxes(t_.rank()) : resize.axes);
    return Transposing(MakeOp(std::move(resize)));
  }

  Replacement Slicing() {
    const Fact& starts = r_.fact(node_.inputs[1]);
    const auto axes = SourceAxesOperand(3, starts.has_rank ? Product(starts.shape) : Dim());
    if (!axes) return std::nullopt;
    inputs_.resize(5, kNoValue);
    inputs_[3] = r_.Integers(*axes);
    return Transposing(node_.op);
  }

  // The pads themselves are reordered, so that a later pass can fold them into a convolution.
  Replacement Padding() {
    if (node_.input(3) != kNoValue) {
      const auto axes = SourceAxesOperand(3, t_.rank());
      if (!axes) return std::nullopt;
      inputs_[3] = r_.Integers(*axes);
    } else {
      if (r_.fact(inputs_[1]).shape != Dims{2 * t_.rank()}) return std::nullopt;
      std::vector<int64_t> places = Inverse(t_.order);
      for (int i = 0; i < t_.rank(); ++i) places.push_back(places[i] + t_.rank());
      inputs_[1] = r_.Add(Gather{}, {inputs_[1], r_.Integers(places)});
    }
    return Transposing(node_.op);
  }

  Replacement View() {
    const auto result = InferOutputs(*node_.op, r_.FactsOf(node_.inputs), 1);
    if (!result.ok() || !result->front().has_rank) return std::nullopt;
    const std::optional<ValueId> sunk = SinkThroughView(r_, t_, result->front().shape);
    return sunk ? Just(*sunk) : std::nullopt;
  }

  Rewriter& r_;
  const Node& node_;
  const Transposed t_;
  ValueIds inputs_;
};

// The transposed input to follow, if following it leaves no more to transpose than there was.
std::optional<Transposed> LeadingInput(const Rewriter& r, const Node& node) {
  const Fact& output = r.OutputFact();
  const auto lead = std::ranges::find_if(node.inputs, [&](ValueId input) {
    const Fact& fact = r.fact(input);
    const auto is_spread = [](const Dim& own, const Dim& result) {
      return own != 1 || result == 1;
    };
    return AsTransposed(r, input) &&
           (node.op->As<Concat>() != nullptr
                ? fact.rank() == output.rank()
                : std::ranges::equal(fact.shape, output.shape, is_spread));
  });
  if (!output.has_rank || lead == node.inputs.end()) return std::nullopt;
  std::optional<Transposed> transposed = AsTransposed(r, *lead);
  int added = 0;
  int removed = 0;
  for (const ValueId input : node.inputs) {
    const Fact& fact = r.fact(input);
    const std::optional<Transposed> other = AsTransposed(r, input);
    if (!fact.has_rank) return std::nullopt;
    if (other && other->order == transposed->order) {
      removed += r.HasOneReader(input) ? 1 : 0;
    } else if (!fact.constant && std::ranges::count(fact.shape, Dim(1)) + 1 < fact.rank()) {
      ++added;
    }
  }
  return added <= removed ? transposed : std::nullopt;
}

// A product can read an operand with its last two axes swapped.
Replacement AbsorbIntoMatMul(Rewriter& r, const Node& node, MatMul matmul) {
  if (std::holds_alternative<IntegerProduct>(matmul.arithmetic)) return std::nullopt;
  std::optional<Transposed> b = AsTransposed(r, node.inputs[1]);
  if (!b || b->rank() < 2) return std::nullopt;
  std::swap(b->order.back(), b->order[b->rank() - 2]);
  if (!std::ranges::is_sorted(b->order)) return std::nullopt;
  matmul.transpose_b = !matmul.transpose_b;
  return Just(r.Add(std::move(matmul), Rewriter::With(node, 1, b->source)));
}

}  // namespace

Replacement SinkTransposes(Rewriter& r, const Node& node) {
  if (const MatMul* matmul = node.op->As<MatMul>()) return AbsorbIntoMatMul(r, node, *matmul);
  if (node.op->traits().kind == OpKind::kElementwise || node.op->As<Concat>() != nullptr) {
    std::optional<Transposed> lead = LeadingInput(r, node);
    return lead ? TransposeSinker(r, node, *std::move(lead)).SinkAllInputs() : std::nullopt;
  }
  std::optional<Transposed> input = AsTransposed(r, node.inputs[0]);
  return input ? TransposeSinker(r, node, *std::move(input)).SinkFirstInput() : std::nullopt;
}

}  // namespace tenon
