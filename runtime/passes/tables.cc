#include "runtime/passes/tables.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/ops/lookup.h"
#include "runtime/ops/quantize.h"
#include "runtime/passes/codes.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// Replays a formula on every possible code, in a graph of its own where it folds to a constant.
class TableMaker {
 public:
  explicit TableMaker(const Rewriter& r) : r_(r) {}

  // The formula's value in the scratch graph; nothing if it cannot be a table.
  std::optional<ValueId> Replay(const Node& node) {
    constexpr int kMaxOperators = 24;
    if (++operators_ > kMaxOperators || !IsPointwise(node)) return std::nullopt;
    ValueIds inputs = node.inputs;
    for (ValueId& input : inputs) {
      if (input == kNoValue) continue;
      const std::optional<ValueId> replayed = Operand(input);
      if (!replayed) return std::nullopt;
      input = *replayed;
    }
    if (node.op->As<Dequantize>() != nullptr) return scratch_.Add(Dequantize{.fold = true}, inputs);
    return scratch_.AddOp(node.op, inputs, 1)[0];
  }

  ValueId source() const { return source_; }
  const Fact& fact(ValueId replayed) const { return scratch_.fact(replayed); }
  const OwnedTensor& all_codes() const { return all_codes_; }

 private:
  bool IsPointwise(const Node& node) const {
    const bool converts =
        node.op->As<Quantize>() != nullptr || node.op->As<Dequantize>() != nullptr;
    return converts ? r_.fact(node.inputs[1]).Scalar().has_value()
                    : node.op->traits().kind == OpKind::kElementwise;
  }

  std::optional<ValueId> Operand(ValueId value) {
    if (const auto found = replayed_.find(value); found != replayed_.end()) return found->second;
    const Fact& known = r_.fact(value);
    const Node* const node = r_.producer(value);
    std::optional<ValueId> result;
    if (known.constant) {
      const auto scalar = OwnedTensor::Create({{}, known.type}, known.constant->buffer());
      if (scalar.ok()) result = scratch_.Constant(*scalar);
    } else if (!IsInteger(known.type) || SizeOf(known.type) > 2) {
      if (node != nullptr) result = Replay(*node);
    } else if (r_.OnlyFrom<Lookup>(value) || r_.OnlyFrom<FlipSign>(value)) {
      result = Replay(*node);
    } else if (source_ == kNoValue) {
      source_ = value;
      std::vector<int64_t> codes(int64_t{1} << (8 * SizeOf(known.type)));
      std::iota(codes.begin(), codes.end(), 0);
      all_codes_ = TensorOfIntegers(known.type, {std::ssize(codes)}, codes);
      result = scratch_.Constant(all_codes_);
    }
    if (result) replayed_[value] = *result;
    return result;
  }

  const Rewriter& r_;
  GraphBuilder scratch_;
  std::map<ValueId, ValueId> replayed_;
  ValueId source_ = kNoValue;
  OwnedTensor all_codes_;
  int operators_ = 0;
};

}  // namespace

std::optional<ValueId> AsTable(Rewriter& r, const Node& node) {
  TableMaker maker(r);
  const std::optional<ValueId> replayed = maker.Replay(node);
  if (!replayed || maker.source() == kNoValue) return std::nullopt;
  const std::optional<OwnedTensor>& table = maker.fact(*replayed).constant;
  const Fact& source = r.fact(maker.source());
  // A scalar of higher rank would have broadcast the result to another shape.
  const int rank = r.fact(node.inputs[0]).rank();
  if (!table || !source.has_rank || source.rank() != rank) return std::nullopt;
  const auto differs_by = [&](std::byte flipped_bits) {
    return std::ranges::equal(table->bytes(), maker.all_codes().bytes(),
                              [&](std::byte a, std::byte b) { return (a ^ b) == flipped_bits; });
  };
  if (table->type() == source.type && differs_by(std::byte{0})) return maker.source();
  if (table->type() != source.type && IsInteger(table->type()) && SizeOf(source.type) == 1 &&
      differs_by(std::byte{0x80})) {
    return r.Add(FlipSign{}, {maker.source()});
  }
  return r.Add(Lookup{*table}, {maker.source()});
}

}  // namespace tenon
