#include "runtime/kernels/vector/reduction.h"

#include <algorithm>

#include "runtime/base/arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/vector/plain_loops.h"

namespace tenon {
namespace {

// The longest piece of a column, which lets int8 be summed in int16, and of a row of integers.
constexpr int64_t kShortPiece = 256;
constexpr int64_t kRowPiece = 4096;
// How many columns are reduced side by side.
constexpr int64_t kColumnsAtOnce = 256;

}  // namespace

int64_t CombineIntegers(ReduceKind kind, int64_t total, int64_t value) {
  if (kind == ReduceKind::kMin) return std::min(total, value);
  if (kind == ReduceKind::kMax) return std::max(total, value);
  const uint64_t wrapping = total;
  return static_cast<int64_t>(kind == ReduceKind::kProduct ? wrapping * value : wrapping + value);
}

Reduction::Reduction(std::span<const int64_t> shape, const std::vector<bool>& reduced,
                     const Options& options)
    : options_(options) {
  int64_t results = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (reduced[axis] ? terms_ : results) *= shape[axis];
  }
  if (terms_ <= 1) {
    AddPasses(1, terms_, results);
    return;
  }
  int64_t outer = terms_ * results;
  int64_t inner = 1;
  for (size_t axis = shape.size(); axis > 0;) {
    int64_t size = 1;
    while (axis > 0 && (reduced[axis - 1] || shape[axis - 1] == 1)) size *= shape[--axis];
    outer /= size;
    if (size > 1) AddPasses(outer, size, inner);
    if (axis == 0) break;
    outer /= shape[--axis];
    inner *= shape[axis];
  }
}

void Reduction::AddPasses(int64_t outer, int64_t size, int64_t inner) {
  const int64_t piece_size = inner == 1 && !options_.integers ? kRowPiece : kShortPiece;
  do {
    const int64_t pieces = std::max<int64_t>(DivideRoundingUp(size, piece_size), 1);
    passes_.push_back({outer, size, inner, piece_size, pieces, scratch_bytes_});
    scratch_bytes_ +=
        RoundUp(outer * pieces * inner * SizeOf(work_type()), kAlignment) + kTailPadding;
    size = pieces;
  } while (size > 1);
}

void Reduction::Run(const void* x, void* y, std::byte* scratch, ThreadPool* pool) const {
  const bool converts = options_.output.type != work_type();
  const auto* source = static_cast<const std::byte*>(x);
  for (const Pass& pass : passes_) {
    const bool finishes = &pass == &passes_.back() && !converts;
    std::byte* target = finishes ? static_cast<std::byte*>(y) : scratch + pass.scratch_offset;
    RunPass(pass, source, target, pool);
    source = target;
  }
  if (!converts) return;
  const int64_t results = passes_.back().outer * passes_.back().inner;
  if (options_.integers)
    return ConvertElements(work_type(), source, options_.output.type, y, results);
  loops_->quantize(reinterpret_cast<const float*>(source), y, results,
                   {options_.output.type, 1, options_.output.zero_point});
}

void Reduction::RunPass(const Pass& pass, const std::byte* x, std::byte* y,
                        ThreadPool* pool) const {
  const size_t input_size = SizeOf(InputType(pass));
  const auto fold = [&](int64_t element, int64_t result, const Lines& lines) {
    const std::byte* first = x + element * input_size;
    if (options_.integers) {
      FoldIntegers(pass, first, lines, reinterpret_cast<int64_t*>(y) + result);
    } else {
      FoldReals(pass, first, lines, reinterpret_cast<float*>(y) + result);
    }
  };
  const int64_t groups = DivideRoundingUp(pass.inner, kColumnsAtOnce);
  const int64_t elements =
      std::min(pass.size, pass.piece_size) * std::min(pass.inner, kColumnsAtOnce);
  const int64_t cycles = 10 + (options_.integers ? 2 * elements : elements / 4);
  ParallelFor(pool, pass.outer * pass.pieces * groups, cycles, [&](int64_t begin, int64_t end) {
    if (pass.inner == 1 && pass.pieces == 1) {
      return fold(begin * pass.size, begin, {end - begin, pass.size, 1});
    }
    for (int64_t item = begin; item < end; ++item) {
      const int64_t piece = item / groups;
      const int64_t column = item % groups * kColumnsAtOnce;
      const int64_t along = piece % pass.pieces * pass.piece_size;
      fold((piece / pass.pieces * pass.size + along) * pass.inner + column,
           piece * pass.inner + column,
           {std::min(kColumnsAtOnce, pass.inner - column),
            std::min(pass.piece_size, pass.size - along), pass.inner});
    }
  });
}

void Reduction::FoldReals(const Pass& pass, const std::byte* x, const Lines& lines,
                          float* y) const {
  Fold fold = {options_.kind, InputType(pass)};
  if (&pass == &passes_.front()) fold.offset = -options_.input.zero_point * lines.size;
  if (&pass == &passes_.back()) {
    const double divisor = options_.kind == ReduceKind::kMean ? terms_ : 1;
    fold.factor = options_.input.scale / (options_.output.scale * divisor);
  }
  if (lines.step == 1) return loops_->fold_rows(x, y, lines.count, lines.size, fold);
  loops_->fold_windows(x, y, {{1, 1, lines.size}, {0, 0, lines.step}, lines.count}, fold);
}

void Reduction::FoldIntegers(const Pass& pass, const std::byte* x, const Lines& lines,
                             int64_t* y) const {
  const DataType type = InputType(pass);
  const bool in_rows = lines.step == 1;
  const int64_t runs = in_rows ? lines.count : lines.size;
  const int64_t run_size = in_rows ? lines.size : lines.count;
  const int64_t run_step = (in_rows ? lines.size : lines.step) * SizeOf(type);
  std::fill_n(y, lines.count, options_.identity);
  int64_t values[std::max(kShortPiece, kColumnsAtOnce)];
  for (int64_t run = 0; run < runs; ++run) {
    ConvertElements(type, x + run * run_step, DataType::kInt64, values, run_size);
    for (int64_t i = 0; i < run_size; ++i) {
      int64_t& total = y[in_rows ? run : i];
      total = CombineIntegers(options_.kind, total, values[i]);
    }
  }
  if (options_.kind == ReduceKind::kMean && &pass == &passes_.back() && terms_ > 0) {
    for (int64_t i = 0; i < lines.count; ++i) y[i] /= terms_;
  }
}

}  // namespace tenon
