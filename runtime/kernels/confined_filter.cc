#include "runtime/kernels/confined_filter.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "runtime/base/buffer.h"
#include "runtime/base/parallel.h"

namespace tenon {
namespace {

// A "run" is one group's channels of one pixel.
class ConfinedFilter : public Filter {
 public:
  ConfinedFilter(FilterPtr filter, const FilterShape& shape)
      : filter_(std::move(filter)), shape_(shape) {}

  std::string name() const override { return filter_->name(); }
  size_t packed_bytes() const override { return filter_->packed_bytes(); }
  size_t pack_scratch_bytes() const override { return filter_->pack_scratch_bytes(); }
  void Pack(const FilterWeights& weights, std::byte* packed, std::byte* scratch) const override {
    filter_->Pack(weights, packed, scratch);
  }
  size_t ScratchBytes(const Placement& placement) const override {
    return filter_->ScratchBytes(placement);
  }

  void Run(const Placement& placement, const FilterCall& call) const override {
    filter_->Run(placement, call);
    const int64_t runs = placement.images * Volume(placement.output) * shape_.groups;
    std::atomic<bool> found = false;
    ParallelFor(call.pool, runs, 4, [&](int64_t run, int64_t end) {
      bool any = false;
      for (; run < end; ++run) any |= IsSpoilt(call, run);
      if (any) found = true;
    });
    if (found) Repair(placement, call);
  }

 private:
  float* OutputRun(const FilterCall& call, int64_t run) const {
    return reinterpret_cast<float*>(call.output) + run * shape_.outputs;
  }

  // What spreads reaches every channel, and as a NaN, since its terms should have cancelled.
  bool IsSpoilt(const FilterCall& call, int64_t run) const {
    return std::isnan(*OutputRun(call, run));
  }

  // From a mark for each input run, one for each output run that reads a marked one.
  std::vector<uint8_t> Readers(const Placement& placement, std::vector<uint8_t> marks) const {
    int64_t outer = placement.images;
    int64_t inner = Volume(placement.input) * shape_.groups;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t length = placement.input[axis];
      const int64_t count = placement.output[axis];
      inner /= length;
      std::vector<uint8_t> next(outer * count * inner);
      for (int64_t cell = 0; cell < outer * count; ++cell) {
        int64_t at = cell % count * shape_.stride[axis] - placement.pad[axis];
        const uint8_t* const line = marks.data() + cell / count * length * inner;
        for (int64_t k = 0; k < shape_.kernel[axis]; ++k, at += shape_.dilation[axis]) {
          if (at < 0 || at >= length) continue;
          for (int64_t i = 0; i < inner; ++i) next[cell * inner + i] |= line[at * inner + i];
        }
      }
      marks = std::move(next);
      outer *= count;
    }
    return marks;
  }

  void Repair(const Placement& placement, FilterCall call) const {
    const auto is_finite = [](float value) { return std::isfinite(value); };
    const auto* const input = reinterpret_cast<const float*>(call.input);
    std::vector<uint8_t> marks(placement.images * Volume(placement.input) * shape_.groups);
    if (marks.empty()) return;
    for (int64_t run = 0; run < std::ssize(marks); ++run) {
      const float* const first = input + run * shape_.inputs;
      marks[run] = std::all_of(first, first + shape_.inputs, is_finite) ? 0 : 1;
    }
    const std::vector<uint8_t> readers = Readers(placement, marks);
    bool has_spread = false;
    for (int64_t run = 0; run < std::ssize(readers); ++run) {
      has_spread |= readers[run] == 0 && IsSpoilt(call, run);
    }
    if (!has_spread) return;
    const auto copy = Buffer::CopyOf({call.input, marks.size() * shape_.inputs * sizeof(float)});
    if (!copy.ok()) return;
    for (int64_t run = 0; run < std::ssize(marks); ++run) {
      if (marks[run] != 0) std::fill_n(copy->as<float>() + run * shape_.inputs, shape_.inputs, 0);
    }
    call.input = copy->data();
    filter_->Run(placement, call);
    for (int64_t run = 0; run < std::ssize(readers); ++run) {
      if (readers[run] == 0) continue;
      std::fill_n(OutputRun(call, run), shape_.outputs, std::numeric_limits<float>::quiet_NaN());
    }
  }

  FilterPtr filter_;
  FilterShape shape_;
};

}  // namespace

FilterPtr ConfineNans(FilterPtr filter, const FilterShape& shape) {
  return std::make_shared<ConfinedFilter>(std::move(filter), shape);
}

}  // namespace tenon
