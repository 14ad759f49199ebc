// A filter is the kernel of a convolution or a matrix product, which is a 1 x 1 convolution over
// one row of pixels. It is chosen from the weights' shape alone and serves inputs of any size. It
// holds no weights itself: the caller packs them once into memory that it keeps, or in each run
// into scratch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/precision.h"
#include "runtime/kernels/dynamic_range.h"
#include "runtime/tensor/data_type.h"

namespace tenon {

class ThreadPool;

// Depth, height and width. Data with fewer axes has the last ones.
using Extent3 = std::array<int64_t, 3>;
inline int64_t Volume(const Extent3& extent) { return extent[0] * extent[1] * extent[2]; }

struct FilterShape {
  Extent3 kernel = {1, 1, 1};
  Extent3 stride = {1, 1, 1};
  Extent3 dilation = {1, 1, 1};
  int64_t groups = 1;
  int64_t inputs = 0;  // Channels in each group.
  int64_t outputs = 0;

  // Weights for each output channel.
  int64_t depth() const { return Volume(kernel) * inputs; }
};

// The depth below which a sum of int8 weights, or of inputs, fits 32 bits.
inline constexpr int64_t kMaxIntegerDepth = int64_t{1} << 23;

// Float32 throughout, or int8 weights with an int8 or int16 input. An int32 output holds the sums.
struct FilterFormat {
  DataType input = DataType::kFloat32;
  DataType output = DataType::kFloat32;
  float low = 0;  // Bounds on the output as it is stored.
  float high = 0;
  DynamicScale input_scale;  // Known only where the output is quantised too.
  DynamicScale output_scale;
  // One, or one for each channel. With no zero points, they come with the weights.
  std::vector<float> weight_scales = {1};
  std::vector<int32_t> weight_zeros = {0};

  bool is_float() const { return input == DataType::kFloat32; }
};

// What decides between filters that all give the right result.
struct FilterHints {
  bool packs_once = false;
  bool may_have_few_rows = false;             // Then reading the weights is the cost.
  bool is_planar = false;                     // Exactly two spatial axes.
  Extent3 input = {0, 0, 0};                  // An image's sizes, with 0 for any that varies.
  Precision precision = Precision::kFloat32;  // The least that floats may have. It is available.
};

struct FilterWeights {
  const std::byte* values = nullptr;
  int64_t channel_step = 0;  // In elements. The depth runs over [kernel..., inputs].
  int64_t depth_step = 1;
  const float* bias = nullptr;
  std::span<const int8_t> zeros;  // If the format has none.
};

// Output cell o reads input cells o * stride + k * dilation - pad; those outside count as 0.
struct Placement {
  int64_t images = 1;
  Extent3 input = {1, 1, 1};
  Extent3 output = {1, 1, 1};
  Extent3 pad = {0, 0, 0};
};

// Tensors are channels-last, and the input is followed by kTailPadding readable bytes.
struct FilterCall {
  const std::byte* AddendAt(const std::byte* place) const {
    return addend == nullptr ? nullptr : addend + (place - output);
  }

  const std::byte* packed = nullptr;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  const DynamicScale* scales = nullptr;  // Of an integer input.
  bool scale_per_row = false;            // Only for a matrix product.
  std::byte* scratch = nullptr;
  ThreadPool* pool = nullptr;
  // If not null, added to a float output before its clamp. A transposed filter takes none.
  const std::byte* addend = nullptr;
};

// Sizes are multiples of kAlignment, and the memory that they describe must be so aligned.
class Filter {
 public:
  virtual ~Filter() = default;

  virtual std::string name() const = 0;

  virtual size_t packed_bytes() const = 0;
  virtual size_t pack_scratch_bytes() const { return 0; }
  virtual void Pack(const FilterWeights& weights, std::byte* packed, std::byte* scratch) const = 0;

  virtual size_t ScratchBytes(const Placement& /*placement*/) const { return 0; }
  // The output must not be empty. It uses ThreadScratch.
  virtual void Run(const Placement& placement, const FilterCall& call) const = 0;
};
using FilterPtr = std::shared_ptr<const Filter>;

// The fastest at ActiveIsa().
FilterPtr MakeFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints);

// Here input cell i adds through kernel cell k to output cell i * stride + k * dilation - pad.
FilterPtr MakeTransposedFilter(const FilterShape& shape, const FilterFormat& format,
                               FilterHints hints);

// Those that MakeFilter chooses from. All but the last give null for what they do not suit.
FilterPtr MakeWinogradFilter(const FilterShape& shape, const FilterFormat& format,
                             FilterHints hints);
FilterPtr MakeLineWinogradFilter(const FilterShape& shape, const FilterFormat& format,
                                 FilterHints hints);
FilterPtr MakeDepthwiseFilter(const FilterShape& shape, const FilterFormat& format);
FilterPtr MakeMatrixFilter(const FilterShape& shape, const FilterFormat& format, FilterHints hints);

}  // namespace tenon
