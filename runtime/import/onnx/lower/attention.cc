#include "runtime/import/onnx/operators.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/softmax.h"

namespace tenon::onnx {
namespace {

// From [batch, tokens, heads * size] to [batch, tokens, heads, size].
ValueId SplitHeads(NodeContext& n, ValueId x, int64_t head_count) {
  n.Check(head_count > 0, "an input of rank 3 needs its number of heads");
  const ValueId heads = n.List({head_count});
  return n.Reshaped(x, {n.Sizes(x, 0, 2), heads, n.Over(n.Size(x, 2), heads)});
}

ValueId JoinHeads(NodeContext& n, ValueId x) {
  return n.Reshaped(x, {n.Sizes(x, 0, 2), n.Times(n.Size(x, 2), n.Size(x, 3))});
}

bool HasJoinedHeads(NodeContext& n, ValueId x) {
  const int rank = n.Rank(x);
  n.Check(rank == 3 || rank == 4, "its inputs must be of rank 3 or 4");
  return rank == 3;
}

// As [batch, heads, tokens, size].
ValueId HeadsFirst(NodeContext& n, ValueId x, int64_t head_count) {
  if (HasJoinedHeads(n, x)) return n.Permuted(SplitHeads(n, x, head_count), {0, 2, 1, 3});
  const std::optional<double> heads = n.fact(n.Size(x, 1)).Scalar();
  n.Check(head_count == 0 || !heads || heads == head_count,
          "its number of heads does not fit its input");
  return x;
}

// Multiplies each head of `a` with its group's head of `b`. A group's heads are stacked as rows, so
// that `b` is not repeated.
ValueId GroupedProduct(NodeContext& n, const MatMul& product, ValueId a, ValueId b) {
  if (n.fact(a).rank() == 4 && n.fact(b).rank() == 4 && n.fact(a).shape[1] == n.fact(b).shape[1]) {
    return n.Add(product, {a, b});
  }
  const ValueId groups = n.Size(b, 1);
  const ValueId rows = n.Times(n.Over(n.Size(a, 1), groups), n.Size(a, 2));
  const ValueId y = n.Add(product, {n.Reshaped(a, {n.Size(a, 0), groups, rows, n.Size(a, 3)}), b});
  return n.Reshaped(y, {n.Sizes(a, 0, 3), n.Size(y, 3)});
}

// Which keys each query may see by their positions alone, or kNoValue if all.
ValueId VisibleKeys(NodeContext& n, ValueId queries, ValueId keys) {
  const bool causal = n.Flag("is_causal");
  const int64_t left = n.Int("left_window_size", -1);
  const int64_t right = n.Int("right_window_size", -1);
  n.Check(left >= -1 && right >= -1, "a window size must be -1 or more");
  const ValueId key_positions = n.Iota(n.Size(keys, 2));

  ValueId visible = kNoValue;
  const auto only_where = [&](BinaryKind kind, ValueId a, ValueId b) {
    const ValueId holds = n.Apply(kind, a, b);
    visible = visible == kNoValue ? holds : n.Apply(BinaryKind::kAnd, visible, holds);
  };
  ValueId first_query = n.HasInput(4) ? n.Size(n.Input(4), 2) : n.Integer(0);
  if (n.HasInput(6)) {
    n.Check(!n.HasInput(4), "it has both nonpad_kv_seqlen and past keys");
    const ValueId lengths = n.Unsqueezed(n.Input(6), {1, 2, 3});
    only_where(BinaryKind::kLess, key_positions, lengths);
    first_query = n.Minus(lengths, n.Size(queries, 2));
  }
  if (!causal && left < 0 && right < 0) return visible;
  const ValueId positions = n.Plus(n.Unsqueezed(n.Iota(n.Size(queries, 2)), {1}), first_query);
  const ValueId ahead = n.Minus(key_positions, positions);
  if (causal || right >= 0)
    only_where(BinaryKind::kLessEqual, ahead, n.Integer(causal ? 0 : right));
  if (left >= 0) only_where(BinaryKind::kGreaterEqual, ahead, n.Integer(-left));
  return visible;
}

// What is added to the scores: minus infinity for a hidden key. kNoValue if nothing.
ValueId AttentionBias(NodeContext& n, ValueId queries, ValueId keys) {
  const ValueId zero = n.Like(queries, 0);
  const ValueId hidden = n.Like(queries, -kInfinity);
  ValueId bias = n.OptionalInput(3);
  if (bias != kNoValue) {
    bias = n.type(bias) == DataType::kBool ? n.Where(bias, zero, hidden)
                                           : n.Converted(bias, n.type(queries));
    // The keys past a short mask's end are hidden.
    const ValueId missing = n.Minus(n.Size(keys, 2), n.Size(bias, -1));
    if (n.fact(missing).Scalar() != 0) {
      bias = n.Add(Pad{}, {bias, n.Joined({n.List({0}), missing}), hidden, n.List({-1})});
    }
  }
  const ValueId visible = VisibleKeys(n, queries, keys);
  return visible == kNoValue ? bias : n.Where(visible, bias == kNoValue ? zero : bias, hidden);
}

ValueIds LowerAttention(NodeContext& n) {
  const DataType type = n.type(n.Input(0));
  const ValueId queries = n.Widened(HeadsFirst(n, n.Input(0), n.Int("q_num_heads", 0)));
  n.Check(n.HasInput(4) == n.HasInput(5), "it needs both past keys and past values");
  const auto with_past = [&](int index) {
    const ValueId now = HeadsFirst(n, n.Input(index), n.Int("kv_num_heads", 0));
    return n.HasInput(index + 3) ? n.Joined({n.Input(index + 3), now}, 2) : now;
  };
  const ValueId keys = with_past(1);
  const ValueId values = with_past(2);

  const std::optional<float> given_scale = n.Optional<float>("scale");
  const ValueId scale =
      given_scale ? n.Like(queries, *given_scale)
                  : n.Apply(UnaryKind::kRsqrt, n.Converted(n.Size(queries, 3), n.type(queries)));
  const ValueId scores =
      n.Times(GroupedProduct(n, {.transpose_b = true}, queries, n.Widened(keys)), scale);
  const float cap = n.Float("softcap", 0);
  const ValueId capped =
      cap > 0 ? n.Scaled(n.Apply(UnaryKind::kTanh, n.Scaled(scores, 1.0 / cap)), cap) : scores;
  const ValueId bias = AttentionBias(n, queries, keys);
  const ValueId biased = bias == kNoValue ? capped : n.Plus(capped, bias);

  // Never less precise than the scores.
  const DataType precision = std::max(n.Type("softmax_precision", type), n.type(queries));
  ValueId weights =
      n.Converted(n.Add(Softmax{}, {n.Converted(biased, precision)}), n.type(queries));
  if (bias != kNoValue) {
    // A query that sees no key gives zeros.
    const ValueId best = n.Reduced(ReduceKind::kMax, bias, n.List({-1}));
    weights = n.Where(n.Add(Unary{UnaryKind::kIsInf, 1, 0}, {best}), n.Like(weights, 0), weights);
  }
  ValueId y = GroupedProduct(n, {}, weights, n.Converted(values, n.type(weights)));
  if (HasJoinedHeads(n, n.Input(0))) y = JoinHeads(n, n.Permuted(y, {0, 2, 1, 3}));

  const ValueIds stages = {scores, capped, biased, weights};
  const int64_t stage = n.Int("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= stages.size()) {
    n.Refuse(Unsupported("unsupported qk_matmul_output_mode ", stage));
    return {};
  }
  return {n.Converted(y, type), keys, values, n.Converted(stages[stage], type)};
}

ValueIds LowerRotaryEmbedding(NodeContext& n) {
  const bool interleaved = n.Flag("interleaved");
  const int64_t rotated_size = n.Int("rotary_embedding_dim", 0);
  const int64_t head_count = n.Int("num_heads", 0);
  n.Check(rotated_size >= 0, "rotary_embedding_dim must not be negative");
  const bool joined = HasJoinedHeads(n, n.Input(0));
  const ValueId x = joined ? SplitHeads(n, n.Input(0), head_count) : n.Input(0);
  const ValueId turned = rotated_size > 0 ? n.Sliced(x, 3, 0, rotated_size) : x;

  const ValueIds halves =
      interleaved ? ValueIds{n.Sliced(turned, 3, 0, kToEnd, 2), n.Sliced(turned, 3, 1, kToEnd, 2)}
                  : n.builder().Add(Split{3}, {turned}, 2);
  const auto table = [&](int index) {
    const ValueId rows =
        n.HasInput(3) ? n.Add(Gather{.negative_from_end = false}, {n.Input(index), n.Input(3)})
                      : n.Input(index);
    return n.Unsqueezed(rows, {joined ? 2 : 1});
  };
  const ValueId cosines = table(1);
  const ValueId sines = table(2);
  const ValueId real = n.Minus(n.Times(cosines, halves[0]), n.Times(sines, halves[1]));
  const ValueId imaginary = n.Plus(n.Times(sines, halves[0]), n.Times(cosines, halves[1]));

  ValueIds parts = {real, imaginary};
  if (interleaved) {
    const ValueId pairs = n.Joined({n.Unsqueezed(real, {4}), n.Unsqueezed(imaginary, {4})}, 4);
    parts = {n.Reshaped(pairs, {n.Sizes(turned)})};
  }
  if (rotated_size > 0) parts.push_back(n.Sliced(x, 3, rotated_size, kToEnd));
  return {n.Reshaped(n.Joined(parts, 3), {n.Sizes(n.Input(0))})};
}

}  // namespace

OperatorTable AttentionOperators() {
  return {
      {"Attention", LowerAttention},
      {"RotaryEmbedding", LowerRotaryEmbedding},
  };
}

}  // namespace tenon::onnx
