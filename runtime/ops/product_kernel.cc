#include "runtime/ops/product_kernel.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_join.h"
#include "runtime/base/parallel.h"
#include "runtime/graph/weight_store.h"
#include "runtime/kernels/byte_layout.h"
#include "runtime/kernels/dynamic_quantizer.h"

namespace tenon {
namespace {

bool HasFilters(const Arithmetic& arithmetic, Facts inputs) {
  return !std::holds_alternative<PlainProduct>(arithmetic) ||
         inputs[kProductInput].type == DataType::kFloat32;
}

float BoundAsCode(float bound, const Affine& affine) {
  const double limit = affine.type == DataType::kInt8 ? 128 : 32768;
  return static_cast<float>(std::clamp(
      std::nearbyint(double{bound} / affine.scale) + affine.zero_point, -limit, limit - 1));
}

FilterFormat FormatOf(const Arithmetic& arithmetic, Clamp clamp, Facts inputs) {
  FilterFormat format = {.low = clamp.low, .high = clamp.high};
  if (std::holds_alternative<PlainProduct>(arithmetic)) return format;
  format.input = DataType::kInt8;
  format.output = ProductType(arithmetic, inputs);
  if (const WeightScales* weights = FindWeightScales(arithmetic)) {
    format.weight_scales = weights->scales;
    format.weight_zeros = weights->zero_points;
  }
  if (inputs.has(kProductWeightZero)) format.weight_zeros.clear();
  if (const auto* quantized = std::get_if<QuantizedProduct>(&arithmetic)) {
    format.input = quantized->input.type;
    format.input_scale = {quantized->input.scale, quantized->input.zero_point};
    format.output_scale = {quantized->output.scale, quantized->output.zero_point};
    format.low = BoundAsCode(clamp.low, quantized->output);
    format.high = BoundAsCode(clamp.high, quantized->output);
  }
  return format;
}

absl::StatusOr<FilterPtr> FilterFor(const ProductWeights& weights, const FilterFormat& format) {
  if (!format.is_float() && weights.shape.depth() >= kMaxIntegerDepth) {
    return Unsupported("an integer product cannot sum ", weights.shape.depth(),
                       " terms; the limit is ", kMaxIntegerDepth - 1);
  }
  return (weights.is_transposed_convolution ? MakeTransposedFilter : MakeFilter)(
      weights.shape, format, weights.hints);
}

// The operands that a filter packs.
struct WeightOperands {
  FilterWeights Matrix(const ProductWeights& weights, int64_t index) const {
    const int64_t channels = weights.shape.groups * weights.shape.outputs;
    const int64_t depth = weights.shape.depth();
    return {
        .values = values + index * channels * depth * size,
        .channel_step = weights.depth_last ? depth : 1,
        .depth_step = weights.depth_last ? 1 : channels,
        .bias = bias,
        .zeros = std::ssize(zeros) > channels ? zeros.subspan(index * channels, channels) : zeros};
  }

  const std::byte* values;
  int64_t size;
  const float* bias;
  std::span<const int8_t> zeros;
};

template <typename T>
absl::string_view BytesOfList(const std::vector<T>& list) {
  return {reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T)};
}

std::string PackedForm(const Filter& filter, const ProductWeights& weights,
                       const FilterFormat& format) {
  const FilterShape& shape = weights.shape;
  const std::vector<double> numbers = {format.low,
                                       format.high,
                                       format.input_scale.scale,
                                       1.0 * format.input_scale.zero_point,
                                       format.output_scale.scale,
                                       1.0 * format.output_scale.zero_point};
  return absl::StrCat(filter.name(), DataTypeName(format.input), DataTypeName(format.output),
                      absl::StrJoin(shape.kernel, ","), ";", absl::StrJoin(shape.stride, ","), ";",
                      absl::StrJoin(shape.dilation, ","), ";", shape.groups, ";",
                      weights.depth_last ? "t" : "n", format.weight_scales.size(), ";",
                      format.weight_zeros.size(), ";", BytesOfList(numbers),
                      BytesOfList(format.weight_scales), BytesOfList(format.weight_zeros));
}

template <typename T>
void TransposeMatrices(const std::byte* input, int64_t matrices, int64_t rows, int64_t depth,
                       std::byte* output) {
  constexpr int64_t kBand = 16;
  const auto* from = reinterpret_cast<const T*>(input);
  auto* to = reinterpret_cast<T*>(output);
  for (int64_t m = 0; m < matrices; ++m, from += rows * depth, to += rows * depth) {
    for (int64_t band = 0; band < depth; band += kBand) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t k = band; k < std::min(band + kBand, depth); ++k) {
          to[row * depth + k] = from[k * rows + row];
        }
      }
    }
  }
}

// One prepared product: it readies the input, packs weights if need be, and calls the filter.
class ProductRunner {
 public:
  ProductRunner(const Arithmetic& arithmetic, const FilterFormat& format,
                const ProductWeights& weights, ProductCalls calls, Facts inputs,
                PackedProduct packed)
      : weights_(weights),
        calls_(std::move(calls)),
        packed_(std::move(packed)),
        input_scale_(format.input_scale),
        input_size_(SizeOf(inputs[kProductInput].type)),
        input_count_(inputs[kProductInput].num_elements()),
        weight_size_(SizeOf(inputs[kProductWeights].type)),
        has_bias_(inputs.has(kProductBias)),
        has_addend_(inputs.has(kProductAddend)),
        input_zeros_(CountOf(inputs, kProductInputZero)),
        weight_zeros_(CountOf(inputs, kProductWeightZero)) {
    if (const auto* dynamic = std::get_if<DynamicProduct>(&arithmetic)) {
      quantizer_.emplace(dynamic->range == DynamicProduct::Range::kSymmetricRows);
    }
    Placement& placement = calls_.placement;
    scale_per_row_ = quantizer_ ? TreatsRowsAlike(arithmetic, inputs) : input_zeros_ > 1;
    if (scale_per_row_ && !calls_.is_matrix) {
      calls_.batch = {std::exchange(placement.images, 1)};
      calls_.input_strides = {1};
      calls_.weight_strides = {0};
    }
    const FilterShape& shape = weights.shape;
    const int64_t pixels = placement.images * Volume(placement.output);
    call_count_ = NumElements(calls_.batch);
    call_rows_ = calls_.is_matrix ? pixels : 1;
    call_input_bytes_ = placement.images * Volume(placement.input) * shape.groups * shape.inputs *
                        SizeOf(format.input);
    call_output_bytes_ = pixels * shape.groups * shape.outputs * SizeOf(format.output);
    if (scale_per_row_)
      scale_count_ = (Locate(call_count_ - 1, calls_.input_strides) + 1) * call_rows_;
    transposed_ = layout_.Add(calls_.transposes_input ? input_count_ * input_size_ : 0);
    codes_ = layout_.Add(quantizer_ ? input_count_ : 0);
    scales_ = layout_.Add(format.is_float() ? 0 : scale_count_ * sizeof(DynamicScale));
    is_integer_ = !format.is_float();
    filter_bytes_ = filter().ScratchBytes(placement);
    filter_scratch_ = layout_.Add(filter_bytes_);
    if (packs_in_run()) {
      pack_scratch_ = layout_.Add(filter().pack_scratch_bytes());
      weights_scratch_ = layout_.Add(weights.matrices * filter().packed_bytes());
    }
  }

  const Filter& filter() const { return *packed_.filter; }
  int64_t scratch_bytes() const { return layout_.size(); }

  absl::Status operator()(const KernelArgs& args) const {
    const FilterCall first = ReadyInput(args);
    // Weights that one call alone reads are packed just before it, into memory that is still warm.
    const bool packs_late = packs_in_run() && weights_.matrices == call_count_;
    if (packs_in_run() && !packs_late) {
      ParallelFor(args.pool, weights_.matrices, filter().packed_bytes() / 4,
                  [&](int64_t index, int64_t end) {
                    for (; index < end; ++index) PackMatrix(args, index, index);
                  });
    }
    const auto run = [&](int64_t begin, int64_t end, ThreadPool* pool) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t input = Locate(index, calls_.input_strides);
        const int64_t matrix = Locate(index, calls_.weight_strides);
        FilterCall call = first;
        call.packed = packs_late ? PackMatrix(args, matrix, begin)
                                 : call.packed + matrix * filter().packed_bytes();
        call.input += input * call_input_bytes_;
        call.output += index * call_output_bytes_;
        call.addend = first.AddendAt(call.output);
        if (scale_per_row_) call.scales += input * call_rows_;
        call.pool = pool;
        filter().Run(calls_.placement, call);
      }
    };
    if (call_count_ < 4 || filter_bytes_ > 0) {
      run(0, call_count_, args.pool);
    } else {
      ParallelFor(args.pool, call_count_,
                  call_output_bytes_ / 4 * weights_.shape.depth() / 16 + 200,
                  [&](int64_t begin, int64_t end) { run(begin, end, nullptr); });
    }
    return absl::OkStatus();
  }

 private:
  static int64_t CountOf(Facts inputs, int index) {
    return inputs.has(index) ? inputs[index].num_elements() : 0;
  }

  bool packs_in_run() const { return packed_.bytes.size() == 0; }

  int64_t Locate(int64_t index, const TensorShape& strides) const {
    int64_t place = 0;
    for (size_t axis = strides.size(); axis-- > 0; index /= calls_.batch[axis]) {
      place += index % calls_.batch[axis] * strides[axis];
    }
    return place;
  }

  // The call for the batch's first index.
  FilterCall ReadyInput(const KernelArgs& args) const {
    FilterCall call = {
        .packed = packs_in_run() ? args.scratch + weights_scratch_ : packed_.bytes.data(),
        .input = args.in<std::byte>(kProductInput),
        .output = args.out<std::byte>(0),
        .scale_per_row = scale_per_row_ && calls_.is_matrix,
        .scratch = args.scratch + filter_scratch_,
        .addend = has_addend_ ? args.in<std::byte>(kProductAddend) : nullptr};
    if (calls_.transposes_input && input_count_ > 0) {
      const auto transpose = input_size_ == 1   ? TransposeMatrices<int8_t>
                             : input_size_ == 2 ? TransposeMatrices<int16_t>
                                                : TransposeMatrices<float>;
      const int64_t rows = calls_.placement.input[2];
      const int64_t depth = weights_.shape.inputs;
      transpose(call.input, input_count_ / (rows * depth), rows, depth, args.scratch + transposed_);
      call.input = args.scratch + transposed_;
    }
    if (!is_integer_) return call;
    const std::span scales(PartAt<DynamicScale>(args.scratch, scales_), scale_count_);
    call.scales = scales.data();
    if (quantizer_) {
      quantizer_->Quantize(reinterpret_cast<const float*>(call.input), input_count_ / scale_count_,
                           scales, PartAt<int8_t>(args.scratch, codes_), args.pool);
      call.input = args.scratch + codes_;
      return call;
    }
    std::ranges::fill(scales, input_scale_);
    for (int64_t row = 0; row < scale_count_ && input_zeros_ > 0; ++row) {
      scales[row].zero_point = args.in<int8_t>(kProductInputZero)[row % input_zeros_];
    }
    return call;
  }

  const std::byte* PackMatrix(const KernelArgs& args, int64_t index, int64_t slot) const {
    WeightOperands operands = {args.in<std::byte>(kProductWeights), weight_size_,
                               has_bias_ ? args.in<float>(kProductBias) : nullptr};
    if (weight_zeros_ > 0)
      operands.zeros = std::span(args.in<int8_t>(kProductWeightZero), weight_zeros_);
    std::byte* const packed = args.scratch + weights_scratch_ + slot * filter().packed_bytes();
    filter().Pack(operands.Matrix(weights_, index), packed, args.scratch + pack_scratch_);
    return packed;
  }

  ProductWeights weights_;
  ProductCalls calls_;
  PackedProduct packed_;
  std::optional<DynamicQuantizer> quantizer_;
  DynamicScale input_scale_;
  int64_t input_size_, input_count_, weight_size_;
  bool has_bias_, has_addend_, is_integer_, scale_per_row_;
  int64_t input_zeros_, weight_zeros_;
  int64_t scale_count_ = 1;
  int64_t call_count_, call_rows_, call_input_bytes_, call_output_bytes_, filter_bytes_;
  // The scratch, and the offsets of its parts.
  ByteLayout layout_;
  int64_t transposed_, codes_, scales_, filter_scratch_;
  int64_t pack_scratch_ = 0;
  int64_t weights_scratch_ = 0;
};

}  // namespace

bool CanPackProduct(const Arithmetic& arithmetic, Facts inputs) {
  for (const int index : {kProductWeights, kProductBias, kProductWeightZero}) {
    if (inputs.has(index) && !inputs[index].constant) return false;
  }
  return HasFilters(arithmetic, inputs) && inputs[kProductWeights].num_elements() > 0;
}

absl::StatusOr<PackedProductPtr> PackProduct(const Arithmetic& arithmetic, Clamp clamp,
                                             ProductWeights weights, Facts inputs,
                                             WeightStore& store) {
  weights.hints.packs_once = true;
  weights.hints.precision = store.precision();
  const FilterFormat format = FormatOf(arithmetic, clamp, inputs);
  TENON_ASSIGN_OR_RETURN(const FilterPtr filter, FilterFor(weights, format));
  const Fact& values = inputs[kProductWeights];
  const Fact* const bias = inputs.find(kProductBias);
  const Fact* const zeros = inputs.find(kProductWeightZero);
  WeightOperands operands = {values.constant->bytes().data(),
                             static_cast<int64_t>(SizeOf(values.type))};
  if (bias != nullptr) operands.bias = bias->constant->values<float>().data();
  if (zeros != nullptr) operands.zeros = zeros->constant->values<int8_t>();
  return store.Share<PackedProduct>(
      {&values, bias, zeros}, PackedForm(*filter, weights, format),
      [&]() -> absl::StatusOr<PackedProduct> {
        const size_t each = filter->packed_bytes();
        TENON_ASSIGN_OR_RETURN(Buffer bytes, store.Allocate(weights.matrices * each));
        bytes.Prefault();
        TENON_ASSIGN_OR_RETURN(const Buffer scratch,
                               Buffer::Allocate(filter->pack_scratch_bytes()));
        for (int64_t i = 0; i < weights.matrices; ++i) {
          filter->Pack(operands.Matrix(weights, i), bytes.data() + i * each, scratch.data());
        }
        return PackedProduct{filter, std::move(bytes)};
      });
}

absl::StatusOr<Kernel> PrepareProduct(const Arithmetic& arithmetic, Clamp clamp,
                                      const ProductWeights& weights, const ProductCalls& calls,
                                      Facts inputs, const PackedProductPtr& packed) {
  if (!HasFilters(arithmetic, inputs)) return Kernel{};
  const FilterFormat format = FormatOf(arithmetic, clamp, inputs);
  PackedProduct product;
  if (packed) {
    product = *packed;
  } else {
    TENON_ASSIGN_OR_RETURN(product.filter, FilterFor(weights, format));
  }
  const ProductRunner runner(arithmetic, format, weights, calls, inputs, std::move(product));
  return Kernel{runner.filter().name(), runner, static_cast<size_t>(runner.scratch_bytes())};
}

}  // namespace tenon
