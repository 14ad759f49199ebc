// Any convolution, as a matrix of patches times a matrix of weights.
//
// The rows go in blocks that stay in the cache while every panel of weights passes over them.
// Threads share out the rows if the weights are small, and else the pairs of a block and a panel.
// Each sum is made in one order, so the result does not depend on the threads.

#include <limits>

#include "absl/strings/str_cat.h"
#include "runtime/base/caches.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/channel_terms.h"
#include "runtime/kernels/panels.h"
#include "runtime/kernels/patches.h"

namespace tenon {
namespace {

constexpr int64_t kMaxBlockScratch = 2 << 20;
// Deeper float products go in passes, so that a block can have enough rows.
constexpr int64_t kMaxFloatPass = 1024;
// Float16 sums are added up as float32 after this many lanes, of four terms.
constexpr int64_t kMaxFloat16Pass = 64;
constexpr int64_t kLeastSharedTiles = 6;

// The narrowest that holds the columns and does not waste most of its depth, if any does.
const MatrixTiles* FindNarrow(std::span<const MatrixTiles> narrow, const FilterShape& shape) {
  // One or two long dot products are best left to the column tile.
  const int64_t segment = shape.kernel[2] * shape.inputs;
  if (shape.outputs <= 2 && segment >= (shape.outputs == 1 ? 16 : 96)) return nullptr;
  for (const MatrixTiles& tiles : narrow) {
    const bool is_deep = shape.depth() >= 4 * tiles.group && 2 * segment > tiles.group;
    if (shape.outputs <= tiles.panels[0].width && is_deep) return &tiles;
  }
  return nullptr;
}

const MatrixTiles& ChooseMatrixTiles(const TileSet& tiles, const FilterShape& shape,
                                     const FilterFormat& format, FilterHints hints) {
  if (format.is_float()) {
    if (const MatrixTiles* narrow = FindNarrow(tiles.narrow_floats, shape)) return *narrow;
    return FloatTiles(hints.precision, shape.depth(), shape.outputs);
  }
  if (format.input == DataType::kInt16) return tiles.pairs;
  // What makes up for shifted inputs is added once, so such tiles cannot sum in passes.
  if (tiles.bytes.input_shift != 0 && shape.depth() > SafeDepth(format)) return tiles.pairs;
  // Pairing the rows and parting the sums again is paid back only by enough depth and width.
  if (tiles.deep_bytes.name != nullptr && shape.depth() >= 16 && shape.outputs >= 16) {
    return tiles.deep_bytes;
  }
  if (const MatrixTiles* narrow = FindNarrow(tiles.narrow_bytes, shape)) return *narrow;
  return tiles.bytes.input_bytes == 1 || hints.may_have_few_rows ? tiles.bytes : tiles.pairs;
}

class MatrixFilter : public Filter {
 public:
  MatrixFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints)
      : shape_(shape),
        format_(format),
        set_(ActiveTiles()),
        tiles_(ChooseMatrixTiles(set_, shape, format, hints)),
        finder_(shape, format.input),
        terms_(format_, set_, shape.outputs, shape.depth(), tiles_.weight_bytes == 2,
               tiles_.input_shift),
        panels_(tiles_, shape.outputs, shape.depth(),
                format.is_float() && tiles_.pair_rows == nullptr ? finder_.segment_size() : 0) {
    const int64_t segment = finder_.segment_size();
    const bool ragged = finder_.segments() > 1 && (segment % tiles_.group != 0 || segment < 16);
    gathers_ = (ragged && (!format.is_float() || tiles_.pair_rows != nullptr)) || widens();
    const bool joined = gathers_ || tiles_.pair_rows != nullptr || finder_.segments() == 1;
    segment_lanes_ = joined ? panels_.lanes() : DivideRoundingUp(segment, tiles_.group);
    // Plain int32 sums wrap around by definition.
    is_long_ = !format.is_float() && format.output != DataType::kInt32 &&
               shape.depth() > SafeDepth(format);
    pass_lanes_ = tiles_.precision == Precision::kFloat16 ? kMaxFloat16Pass
                  : format.is_float()                     ? kMaxFloatPass
                  : is_long_                              ? SafeDepth(format) / tiles_.group
                                                          : std::numeric_limits<int64_t>::max();
    if (segment_lanes_ > pass_lanes_) {
      const int64_t even =
          DivideRoundingUp(segment_lanes_, DivideRoundingUp(segment_lanes_, pass_lanes_));
      pass_lanes_ = std::min(pass_lanes_, RoundUp(even, 16));
    }
    ByteLayout layout;
    layout.Add(terms_.bytes());
    const bool sums_rows = !format.is_float() && tiles_.weight_bytes == 1;
    row_weights_ = layout.Add(sums_rows ? RoundUp(shape.depth() + 1, tiles_.group) : 0);
    needs_terms_ = layout.Add(sums_rows ? panels_.count() : 0);
    weights_ = layout.Add(panels_.bytes());
    group_bytes_ = layout.size();
    block_rows_ = ChooseBlockRows();
    layout_ = LayScratch(block_rows_ + std::min<int64_t>(block_rows_, panels_.height()));
  }

  std::string name() const override { return absl::StrCat("matrix ", tiles_.name); }
  size_t packed_bytes() const override { return shape_.groups * group_bytes_; }

  void Pack(const FilterWeights& weights, std::byte* packed,
            std::byte* /*scratch*/) const override {
    for (int64_t group = 0; group < shape_.groups; ++group, packed += group_bytes_) {
      const int64_t first = group * shape_.outputs;
      terms_.Pack(weights, first, packed);
      panels_.Pack(format_, weights, first, packed + weights_);
      if (weights_ == row_weights_) continue;
      // Fused tiles want each row's sum times the zero point, and the others the sum itself.
      const int factor = terms_.StoresOutput(packed) ? WeightZero(format_, weights, first) : 1;
      std::memset(packed + row_weights_, 0, weights_ - row_weights_);
      std::memset(packed + row_weights_, factor, shape_.depth());
      if (!ChannelTerms::summary(packed).needs_row_sums) continue;
      // Few weights are far from the zero point, so most panels can do without the rows' terms.
      for (int64_t i = 0; i < panels_.count(); ++i) {
        PartAt<bool>(packed, needs_terms_)[i] =
            !terms_.StoresOutput(packed) || !panels_.Centre(i, factor, packed + weights_);
      }
    }
  }

  void Run(const Placement& placement, const FilterCall& call) const override {
    const int64_t rows = placement.images * Volume(placement.output);
    const int64_t tile = std::min<int64_t>(panels_.height(), block_rows_);
    const int64_t panel_cycles = (panels_.lanes() + 6) * 8 / std::max(set_.lanes, 8);
    if (has_resident_weights() && rows >= kLeastSharedTiles * tile) {
      const int64_t cycles = tile * shape_.groups * panels_.count() * panel_cycles;
      ParallelFor(call.pool, DivideRoundingUp(rows, tile), cycles, [&](int64_t begin, int64_t end) {
        const Rows part = {begin * tile, std::min(end * tile, rows)};
        const int64_t height = BlockHeight(part.end - part.begin);
        const int64_t blocks = DivideRoundingUp(part.end - part.begin, height);
        RunItems(placement, call, part, height, panels_.count(), 0, blocks * shape_.groups);
      });
      return;
    }
    // Panels are shared out in the runs that a tile takes.
    const int64_t height = BlockHeight(rows);
    const int64_t run = panels_.span(rows);
    const int64_t items =
        DivideRoundingUp(rows, height) * shape_.groups * DivideRoundingUp(panels_.count(), run);
    ParallelFor(call.pool, items, (height + 2) * run * panel_cycles,
                [&](int64_t begin, int64_t end) {
                  RunItems(placement, call, {0, rows}, height, run, begin, end);
                });
  }

 private:
  // Offsets in a thread's scratch, which starts with the PatchFinder's.
  struct Scratch {
    int64_t pointers, gathered, paired, row_sums, sums, totals, bytes;
  };

  struct Block {
    const FilterCall& call;
    std::byte* scratch;
    int64_t first;  // Row.
    const std::byte* packed;
    std::byte* output;
    Patches patches;
    int64_t begin;  // Panels.
    int64_t end;
  };

  // Lanes [first_lane, first_lane + lanes) of some segments.
  struct Pass {
    int64_t first_segment, segments, first_lane, lanes;
  };

  struct Rows {
    int64_t begin, end;
  };

  // An item is a `run` of panels, for one group, in a block of `height` of the rows.
  void RunItems(const Placement& placement, const FilterCall& call, Rows rows, int64_t height,
                int64_t run, int64_t begin, int64_t end) const {
    const int64_t runs = DivideRoundingUp(panels_.count(), run);
    Block block = {call, ThreadScratch(layout_.bytes)};
    for (int64_t index = begin / runs; index * runs < end; ++index) {
      const int64_t group = index % shape_.groups;
      block.first = rows.begin + index / shape_.groups * height;
      block.packed = call.packed + group * group_bytes_;
      block.output = call.output + block.first * output_stride() +
                     group * shape_.outputs * SizeOf(format_.output);
      block.patches = finder_.Find(placement, call, group, block.first,
                                   std::min(height, rows.end - block.first), block.scratch);
      block.begin = std::max<int64_t>(begin - index * runs, 0) * run;
      block.end = std::min((end - index * runs) * run, panels_.count());
      if (gathers_) Gather(block);
      format_.is_float() ? MultiplyFloats(block) : MultiplyIntegers(block);
    }
  }

  // Cuts the rows evenly, into whole tiles.
  int64_t BlockHeight(int64_t rows) const {
    if (rows <= block_rows_) return rows;
    const int64_t even = DivideRoundingUp(rows, DivideRoundingUp(rows, block_rows_));
    return RoundUp(even, std::min<int64_t>(even, panels_.height()));
  }

  // Such weights stay in the L2 cache, so blocks are cut to suit the L1.
  bool has_resident_weights() const { return panels_.bytes() <= CoreCaches().l2_bytes / 4; }
  bool widens() const { return tiles_.input_bytes > SizeOf(format_.input); }
  int64_t output_stride() const { return shape_.groups * shape_.outputs * SizeOf(format_.output); }
  int64_t gathered_stride() const {
    const int64_t size = widens() ? tiles_.input_bytes : SizeOf(format_.input);
    return RoundUp(shape_.depth() * size, 32) + (finder_.segments() > 1 ? 32 : 0);
  }
  // Of the block's patches, which may have been gathered.
  int64_t SegmentSize(const Block& block) const {
    return block.patches.segments == 1 ? shape_.depth() : finder_.segment_size();
  }

  int64_t ChooseBlockRows() const {
    const int64_t lanes =
        tiles_.pair_rows != nullptr ? panels_.lanes() : std::min(panels_.lanes(), pass_lanes_);
    const int64_t row_bytes = lanes * tiles_.group * tiles_.input_bytes + 1;
    const int64_t rows =
        has_resident_weights()
            ? std::clamp<int64_t>(CoreCaches().l1_bytes * 5 / 8 / (row_bytes + output_stride()), 24,
                                  240)
            : std::clamp<int64_t>(CoreCaches().l2_bytes / 2 / row_bytes, 64, 240);
    return std::clamp<int64_t>(kMaxBlockScratch * 8 / LayScratch(8).bytes, 1, rows);
  }

  Scratch LayScratch(int64_t rows) const {
    ByteLayout layout;
    layout.Add(finder_.ScratchBytes(rows));
    if (format_.is_float() && tiles_.pair_rows == nullptr) return {.bytes = layout.size()};
    const int64_t sums = (rows * panels_.span(2) + kMaxSpan) * kPanelWidth;
    return {.pointers = layout.Add(PointerStride(rows) * sizeof(void*)),
            .gathered = layout.Add(gathers_ ? rows * gathered_stride() : 0),
            .paired = layout.Add(
                tiles_.pair_rows != nullptr ? PairedBytes(tiles_, rows, shape_.depth()) : 0),
            .row_sums = layout.Add(PointerStride(rows) * sizeof(int32_t)),
            .sums = layout.Add(sums * sizeof(int32_t)),
            .totals = layout.Add(is_long_ ? sums * sizeof(int64_t) : 0),
            .bytes = layout.size()};
  }

  template <typename Visit>
  void ForEachPass(int64_t segments, const Visit& visit) const {
    if (panels_.lanes() <= pass_lanes_) return visit(Pass{0, segments, 0, segment_lanes_});
    const int64_t step = std::max<int64_t>(pass_lanes_ / segment_lanes_, 1);
    for (int64_t segment = 0; segment < segments; segment += step) {
      for (int64_t lane = 0; lane < segment_lanes_; lane += pass_lanes_) {
        visit(Pass{segment, std::min(step, segments - segment), lane,
                   std::min(pass_lanes_, segment_lanes_ - lane)});
      }
    }
  }

  MatrixTileArgs TileArgs(const Block& block, const Panel& panel, const Pass& pass) const {
    const Patches& all = block.patches;
    const int64_t lane = pass.first_segment * segment_lanes_ + pass.first_lane;
    return {.patches = {all.pointers + pass.first_segment * all.stride, all.stride, all.rows,
                        pass.segments},
            .first_lane = pass.first_lane,
            .lanes = pass.lanes,
            .weights = block.packed + weights_ + panels_.Offset(panel.first) +
                       lane * panel.width * panels_.lane_bytes(),
            .panel_bytes = panels_.Offset(panel.width),
            .columns = panel.columns,
            .output = terms_.Output(block.packed, panel.first,
                                    block.output + panel.first * SizeOf(format_.output),
                                    output_stride())};
  }

  void Gather(Block& block) const {
    std::byte* const rows = block.scratch + layout_.gathered;
    const int64_t stride = gathered_stride();
    (widens() ? set_.widen : set_.gather)(
        block.patches, finder_.segment_size() * SizeOf(format_.input), rows, stride);
    block.patches = MatrixPatches(rows, stride, block.patches.rows,
                                  PartAt<const std::byte*>(block.scratch, layout_.pointers));
  }

  void PairRows(Block& block) const {
    if (tiles_.pair_rows == nullptr) return;
    block.patches =
        PairPatches(tiles_, block.patches, SegmentSize(block), block.scratch + layout_.paired,
                    PartAt<const std::byte*>(block.scratch, layout_.pointers));
  }

  void MultiplyFloats(Block& block) const {
    PairRows(block);
    static constexpr float kNoBias[kMaxSpan * kPanelWidth] = {};
    const int64_t ragged_floats = finder_.segment_size() & (tiles_.group - 1);
    int64_t done = 0;
    ForEachPass(block.patches.segments, [&](const Pass& pass) {
      const bool is_first = done == 0;
      done += pass.segments * pass.lanes;
      for (int64_t index = block.begin; index < block.end;) {
        const Panel panel = panels_.Next(index, block.end, block.patches.rows);
        MatrixTileArgs args = TileArgs(block, panel, pass);
        if (pass.first_lane + pass.lanes == segment_lanes_) args.last_lane_floats = ragged_floats;
        args.output.addend = is_first ? block.call.AddendAt(args.output.data) : args.output.data;
        if (!is_first) args.output.offsets = reinterpret_cast<const std::byte*>(kNoBias);
        if (done < panels_.lanes()) {
          args.output.high = std::numeric_limits<float>::infinity();
          args.output.low = -args.output.high;
        }
        panel.tile(args);
      }
    });
  }

  const bool* NeedsTerms(const Block& block) const {
    return reinterpret_cast<const bool*>(block.packed + needs_terms_);
  }

  // Null if they are not needed.
  const int32_t* SumRows(const Block& block) const {
    if (!ChannelTerms::summary(block.packed).needs_row_sums) return nullptr;
    const bool* const needs = NeedsTerms(block);
    if (std::find(needs + block.begin, needs + block.end, true) == needs + block.end)
      return nullptr;
    set_.bytes.column({.patches = block.patches,
                       .lanes = DivideRoundingUp(SegmentSize(block), set_.bytes.group),
                       .weights = block.packed + row_weights_,
                       .output = {block.scratch + layout_.row_sums, sizeof(int32_t)}});
    return PartAt<int32_t>(block.scratch, layout_.row_sums);
  }

  void MultiplyIntegers(Block& block) const {
    const int32_t* const row_sums = SumRows(block);
    PairRows(block);
    const Pass whole = {0, block.patches.segments, 0, segment_lanes_};
    for (int64_t index = block.begin; index < block.end;) {
      const bool* const needs = NeedsTerms(block);
      const bool takes_terms = row_sums != nullptr && needs[index];
      int64_t end = block.end;
      if (row_sums != nullptr && block.patches.rows == 1) {
        end =
            std::find(needs + index, needs + std::min(end, index + kMaxSpan), !takes_terms) - needs;
      }
      const Panel panel = panels_.Next(index, end, block.patches.rows);
      MatrixTileArgs args = TileArgs(block, panel, whole);
      if (terms_.StoresOutput(block.packed)) {
        args.row_terms = takes_terms ? row_sums : nullptr;
        panel.tile(args);
        continue;
      }
      FinishArgs finish =
          terms_.Finish(block.packed, panel.first, args.output.data, args.output.stride);
      finish.output.addend = block.call.AddendAt(args.output.data);
      finish.sums = block.scratch + layout_.sums;
      finish.sums_stride = panel.padded_columns() * sizeof(int32_t);
      finish.rows = block.patches.rows;
      finish.columns = panel.columns;
      finish.scale_per_row = block.call.scale_per_row;
      finish.inputs = block.call.scales + (finish.scale_per_row ? block.first : 0);
      finish.row_sums = row_sums;
      is_long_ ? SumInPasses(block, panel, finish) : StoreSums(block, panel, whole);
      set_.finish(finish);
    }
  }

  void StoreSums(const Block& block, const Panel& panel, const Pass& pass) const {
    MatrixTileArgs args = TileArgs(block, panel, pass);
    args.columns = panel.padded_columns();
    args.output.data = block.scratch + layout_.sums;
    args.output.stride = args.columns * sizeof(int32_t);
    panel.tile(args);
  }

  // Adds up passes that cannot overflow in 64 bits, and leaves the results as floats.
  void SumInPasses(const Block& block, const Panel& panel, FinishArgs& finish) const {
    const int64_t width = panel.padded_columns();
    const int64_t count = finish.rows * width;
    const auto* const sums = PartAt<int32_t>(block.scratch, layout_.sums);
    auto* const totals = PartAt<int64_t>(block.scratch, layout_.totals);
    std::fill_n(totals, count, 0);
    ForEachPass(block.patches.segments, [&](const Pass& pass) {
      StoreSums(block, panel, pass);
      for (int64_t i = 0; i < count; ++i) totals[i] += sums[i];
    });
    for (int64_t row = 0; row < finish.rows; ++row) {
      const int64_t zero = finish.inputs[finish.scale_per_row ? row : 0].zero_point;
      const int64_t row_sum = finish.row_sums == nullptr ? 0 : finish.row_sums[row];
      for (int64_t c = 0; c < panel.columns; ++c) {
        const auto real =
            static_cast<float>(totals[row * width + c] - zero * finish.weight_sums[c] -
                               row_sum * finish.weight_zeros[c]);
        std::memcpy(block.scratch + layout_.sums + (row * width + c) * sizeof(real), &real,
                    sizeof(real));
      }
    }
    finish.is_real = true;
  }

  FilterShape shape_;
  FilterFormat format_;
  const TileSet& set_;
  const MatrixTiles& tiles_;
  PatchFinder finder_;
  ChannelTerms terms_;
  Panels panels_;
  bool gathers_;           // Each patch is first copied into one segment.
  bool is_long_;           // The sums might overflow 32 bits.
  int64_t segment_lanes_;  // As the tiles see it.
  int64_t pass_lanes_;
  int64_t block_rows_;
  Scratch layout_;
  // A group's part of the packed bytes: its terms, the column that sums rows, whether each panel
  // needs those sums, and the panels.
  int64_t row_weights_;
  int64_t needs_terms_;
  int64_t weights_;
  int64_t group_bytes_;
};

}  // namespace

FilterPtr MakeMatrixFilter(const FilterShape& shape, const FilterFormat& format,
                           FilterHints hints) {
  return std::make_shared<MatrixFilter>(shape, format, hints);
}

}  // namespace tenon
