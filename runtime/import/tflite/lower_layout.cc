// Operators that rearrange, join, cut or pad whole tensors.
#include "runtime/import/tflite/operators.h"
#include "runtime/ops/concat.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/pad.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/transpose.h"

namespace tenon::tflite {
namespace {

// From the file's pair for each axis to all the counts before, then all those after.
ValueId PadCounts(Lowering& n, int input) {
  const ValueId pairs = n.Add(Reshape{}, {n.List(input), n.Integers({-1, 2})});
  return n.Add(Reshape{}, {n.Add(Transpose{}, {pairs}), n.Integers({-1})});
}

// Cuts x's axes into `split`, permutes those, and joins them into `joined`.
ValueId Regrouped(Lowering& n, ValueId x, const ValueIds& split, const Permutation& permutation,
                  const ValueIds& joined) {
  const ValueId parts = n.Add(Reshape{}, {x, n.Joined(split)});
  return n.Add(Reshape{}, {n.Add(Transpose{}, {parts, n.Integers(permutation)}), n.Joined(joined)});
}

// A size and its block, in arithmetic. The Reshape that follows refuses a division with a
// remainder.
ValueId Times(Lowering& n, ValueId size, int64_t block) {
  return n.Combine(BinaryKind::kMul, size, n.Integers({block}));
}
ValueId Over(Lowering& n, ValueId size, int64_t block) {
  return n.Combine(BinaryKind::kDiv, size, n.Integers({block}));
}

absl::Status CheckBlocks(const std::vector<int64_t>& blocks, int rank) {
  constexpr int64_t kMaxBlock = 1 << 20;
  if (blocks.empty() || blocks.size() > 3 || std::ssize(blocks) + 2 != rank) {
    return Invalid("blocks over ", blocks.size(), " axes do not fit an input of rank ", rank);
  }
  for (const int64_t block : blocks) {
    if (block < 1 || block > kMaxBlock) return Invalid("a block cannot have size ", block);
  }
  return absl::OkStatus();
}

ValueId SpatialAxes(Lowering& n, int64_t count) {
  std::vector<int64_t> axes;
  for (int64_t axis = 1; axis <= count; ++axis) axes.push_back(axis);
  return n.Integers(axes);
}

void WriteParts(Lowering& n, int input, int64_t axis, ValueId sizes) {
  const ValueIds parts = n.builder().Add(Split{axis}, {n.Movable(input), sizes}, n.output_count());
  for (int i = 0; i < n.output_count(); ++i) n.WriteMoved(parts[i], input, i);
}

}  // namespace

void LowerTranspose(Lowering& n) { n.WriteMoved(n.Add(Transpose{}, {n.Movable(0), n.List(1)}), 0); }

void LowerTile(Lowering& n) { n.WriteMoved(n.Add(Tile{}, {n.Movable(0), n.List(1)}), 0); }

void LowerConcatenation(Lowering& n) {
  const auto& options = n.options<schema::ConcatenationOptions>();
  ValueIds parts;
  for (int i = 0; i < n.input_count(); ++i) parts.push_back(n.Real(i));
  n.Write(n.Activated(n.Add(Concat{options.axis()}, parts), options.activation()));
}

void LowerPack(Lowering& n) {
  const int64_t axis = n.options<schema::PackOptions>().axis();
  ValueIds parts;
  for (int i = 0; i < n.input_count(); ++i) {
    parts.push_back(n.Add(Unsqueeze{}, {n.Real(i), n.Integers({axis})}));
  }
  n.Write(n.Add(Concat{axis}, parts));
}

void LowerUnpack(Lowering& n) {
  const int64_t axis = n.options<schema::UnpackOptions>().axis();
  ValueIds parts = {n.Movable(0)};
  if (const int count = n.output_count(); count > 1) {
    parts =
        n.builder().Add(Split{axis}, {parts[0], n.Integers(std::vector<int64_t>(count, 1))}, count);
  }
  for (int i = 0; i < n.output_count(); ++i) {
    n.WriteMoved(n.Add(Squeeze{}, {parts[i], n.Integers({axis})}), 0, i);
  }
}

void LowerSplit(Lowering& n) {
  const int64_t axis = n.ConstantAxis(0);
  // With the sizes spelled out, Split refuses parts that would not be equal.
  const ValueId size = Over(n, n.SizeAlong(n.Raw(1), axis), n.output_count());
  WriteParts(n, 1, axis, n.Joined(ValueIds(n.output_count(), size)));
}

void LowerSplitV(Lowering& n) { WriteParts(n, 0, n.ConstantAxis(2), n.List(1)); }

void LowerPad(Lowering& n) { n.Write(n.Add(Pad{}, {n.Real(0), PadCounts(n, 1), n.Real(2)})); }

void LowerMirrorPad(Lowering& n) {
  const schema::MirrorMode mode = n.options<schema::MirrorPadOptions>().mode();
  if (mode != schema::MirrorMode::REFLECT && mode != schema::MirrorMode::SYMMETRIC) {
    return n.Fail(Unsupported("mode number ", static_cast<int>(mode), " is not supported"));
  }
  const Pad pad = {mode == schema::MirrorMode::REFLECT ? PadMode::kReflect : PadMode::kSymmetric};
  n.WriteMoved(n.Add(pad, {n.Movable(0), PadCounts(n, 1)}), 0);
}

void LowerSpaceToDepth(Lowering& n) {
  const int64_t block = n.options<schema::SpaceToDepthOptions>().block_size();
  const ValueId x = n.Movable(0);
  if (!n.Check(CheckBlocks({block, block}, n.RankOf(x)))) return;
  const ValueId images = n.SizeAlong(x, 0);
  const ValueId rows = Over(n, n.SizeAlong(x, 1), block);
  const ValueId columns = Over(n, n.SizeAlong(x, 2), block);
  const ValueId depth = n.SizeAlong(x, 3);
  const ValueId side = n.Integers({block});
  n.WriteMoved(Regrouped(n, x, {images, rows, side, columns, side, depth}, {0, 1, 3, 2, 4, 5},
                         {images, rows, columns, Times(n, depth, block * block)}),
               0);
}

void LowerDepthToSpace(Lowering& n) {
  const int64_t block = n.options<schema::DepthToSpaceOptions>().block_size();
  const ValueId x = n.Movable(0);
  if (!n.Check(CheckBlocks({block, block}, n.RankOf(x)))) return;
  const ValueId images = n.SizeAlong(x, 0);
  const ValueId rows = n.SizeAlong(x, 1);
  const ValueId columns = n.SizeAlong(x, 2);
  const ValueId depth = Over(n, n.SizeAlong(x, 3), block * block);
  const ValueId side = n.Integers({block});
  n.WriteMoved(Regrouped(n, x, {images, rows, columns, side, side, depth}, {0, 1, 3, 2, 4, 5},
                         {images, Times(n, rows, block), Times(n, columns, block), depth}),
               0);
}

// [N, size / block, block, ..., C] becomes [block, ..., N, size / block, ..., C].
void LowerSpaceToBatch(Lowering& n) {
  const std::vector<int64_t> blocks = n.ConstantList(1, "the block shape");
  const int64_t count = std::ssize(blocks);
  if (!n.Check(CheckBlocks(blocks, n.RankOf(n.Raw(0))))) return;
  const ValueId x = n.Add(Pad{}, {n.Real(0), PadCounts(n, 2), kNoValue, SpatialAxes(n, count)});

  ValueIds split = {n.SizeAlong(x, 0)};
  ValueIds joined = {Times(n, split[0], NumElements(blocks))};
  Permutation permutation(2 * count + 2, 0);
  for (int64_t i = 0; i < count; ++i) {
    joined.push_back(Over(n, n.SizeAlong(x, i + 1), blocks[i]));
    split.insert(split.end(), {joined.back(), n.Integers({blocks[i]})});
    permutation[i] = 2 * i + 2;
    permutation[count + 1 + i] = 2 * i + 1;
  }
  permutation.back() = 2 * count + 1;
  split.push_back(n.SizeAlong(x, -1));
  joined.push_back(split.back());
  n.Write(Regrouped(n, x, split, permutation, joined));
}

// The reverse of SPACE_TO_BATCH_ND, with crops for its padding.
void LowerBatchToSpace(Lowering& n) {
  const std::vector<int64_t> blocks = n.ConstantList(1, "the block shape");
  const int64_t count = std::ssize(blocks);
  const ValueId x = n.Movable(0);
  if (!n.Check(CheckBlocks(blocks, n.RankOf(x)))) return;

  ValueIds joined = {Over(n, n.SizeAlong(x, 0), NumElements(blocks))};
  ValueIds split = {n.Integers(blocks), joined[0]};
  Permutation permutation = {count};
  for (int64_t i = 0; i < count; ++i) {
    split.push_back(n.SizeAlong(x, i + 1));
    joined.push_back(Times(n, split.back(), blocks[i]));
    permutation.insert(permutation.end(), {count + 1 + i, i});
  }
  permutation.push_back(2 * count + 1);
  split.push_back(n.SizeAlong(x, -1));
  joined.push_back(split.back());
  const ValueId crops = n.Combine(BinaryKind::kMul, PadCounts(n, 2), n.Integers({-1}));
  n.WriteMoved(n.Add(Pad{}, {Regrouped(n, x, split, permutation, joined), crops, kNoValue,
                             SpatialAxes(n, count)}),
               0);
}

}  // namespace tenon::tflite
