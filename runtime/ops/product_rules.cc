#include "runtime/ops/product_rules.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

absl::Status CheckProductAffine(const Affine& affine, absl::string_view what) {
  if (affine.type != DataType::kInt8 && affine.type != DataType::kInt16) {
    return Unsupported(what, " cannot be quantised to ", DataTypeName(affine.type));
  }
  const int32_t limit = affine.type == DataType::kInt8 ? 128 : 32768;
  if (affine.zero_point < -limit || affine.zero_point >= limit) {
    return Invalid("the zero point of ", what, " cannot be ", affine.zero_point);
  }
  if (!std::isfinite(affine.scale) || affine.scale <= 0) {
    return Invalid("the scale of ", what, " cannot be ", affine.scale);
  }
  return absl::OkStatus();
}

absl::Status CheckEntryCount(const Dim& count, const ProductExtent& extent,
                             absl::string_view what) {
  if (MayEqual(count, 1) || MayEqual(count, extent.each) || MayEqual(count, extent.all)) {
    return absl::OkStatus();
  }
  return Invalid("there are ", count.ToString(), " ", what, ", but there must be 1 or ",
                 extent.each.ToString());
}

absl::Status CheckWeightScales(const WeightScales& weights, const Dim& channels) {
  TENON_RETURN_IF_ERROR(CheckEntryCount(std::ssize(weights.scales), {channels}, "weight scales"));
  TENON_RETURN_IF_ERROR(
      CheckEntryCount(std::ssize(weights.zero_points), {channels}, "weight zero points"));
  for (const float scale : weights.scales) {
    if (!std::isfinite(scale)) return Invalid("a weight scale cannot be ", scale);
  }
  for (const int32_t zero : weights.zero_points) {
    if (zero < -128 || zero > 127) return Invalid("a weight zero point cannot be ", zero);
  }
  return absl::OkStatus();
}

absl::Status CheckProductTypes(const Arithmetic& arithmetic, Facts inputs) {
  const Fact& x = inputs[kProductInput];
  const bool plain = std::holds_alternative<PlainProduct>(arithmetic);
  DataType x_type = DataType::kInt8;
  if (plain) {
    if (x.type == DataType::kBool) return Invalid("the input must hold numbers, but is bool");
    x_type = x.type;
  } else if (const auto* quantized = std::get_if<QuantizedProduct>(&arithmetic)) {
    TENON_RETURN_IF_ERROR(CheckProductAffine(quantized->input, "the input"));
    TENON_RETURN_IF_ERROR(CheckProductAffine(quantized->output, "the output"));
    x_type = quantized->input.type;
  } else if (std::holds_alternative<DynamicProduct>(arithmetic)) {
    x_type = DataType::kFloat32;
  }
  TENON_RETURN_IF_ERROR(ExpectType(x, x_type, "the input"));
  TENON_RETURN_IF_ERROR(
      ExpectType(inputs[kProductWeights], plain ? x_type : DataType::kInt8, "the weights"));
  if (!inputs.has(kProductBias)) return absl::OkStatus();
  return ExpectType(inputs[kProductBias], plain ? x_type : DataType::kFloat32, "the bias");
}

double ApplyProductClamp(double value, Clamp clamp) {
  return std::min<double>(std::max<double>(value, clamp.low), clamp.high);
}

}  // namespace

DataType ProductType(const Arithmetic& arithmetic, Facts inputs) {
  if (const auto* quantized = std::get_if<QuantizedProduct>(&arithmetic)) {
    return quantized->output.type;
  }
  return std::holds_alternative<IntegerProduct>(arithmetic) ? DataType::kInt32
                                                            : inputs[kProductInput].type;
}

const WeightScales* FindWeightScales(const Arithmetic& arithmetic) {
  if (const auto* quantized = std::get_if<QuantizedProduct>(&arithmetic)) {
    return &quantized->weights;
  }
  const auto* dynamic = std::get_if<DynamicProduct>(&arithmetic);
  return dynamic == nullptr ? nullptr : &dynamic->weights;
}

absl::Status CheckProduct(const Arithmetic& arithmetic, Clamp clamp, Facts inputs,
                          const ProductExtent& rows, const ProductExtent& channels) {
  TENON_RETURN_IF_ERROR(CheckProductTypes(arithmetic, inputs));
  if (std::isnan(clamp.low) || std::isnan(clamp.high)) return Invalid("a bound cannot be NaN");
  if (const WeightScales* weights = FindWeightScales(arithmetic)) {
    TENON_RETURN_IF_ERROR(CheckWeightScales(*weights, channels.each));
  }
  const bool integer = std::holds_alternative<IntegerProduct>(arithmetic);
  if (integer && (inputs.has(kProductBias) || clamp != Clamp{})) {
    return Invalid("an integer product has no bias or activation");
  }
  if (const Fact* bias = inputs.find(kProductBias);
      bias != nullptr && !MayEqual(Product(bias->shape), channels.each)) {
    return Invalid("the bias is ", bias->ToString(), ", but there are ", channels.each.ToString(),
                   " output channels");
  }
  for (const int index : {kProductInputZero, kProductWeightZero}) {
    if (!inputs.has(index)) continue;
    if (!integer) return Invalid("only an integer product takes zero points as inputs");
    TENON_RETURN_IF_ERROR(ExpectType(inputs[index], DataType::kInt8, "a zero point"));
    TENON_RETURN_IF_ERROR(CheckEntryCount(
        Product(inputs[index].shape), index == kProductInputZero ? rows : channels, "zero points"));
  }
  return absl::OkStatus();
}

absl::Status CheckConvolution(const Arithmetic& arithmetic, Clamp clamp, int64_t groups,
                              Facts inputs) {
  const Fact& x = inputs[kProductInput];
  const Fact& weights = inputs[kProductWeights];
  if (x.rank() < 3 || x.rank() > 5) {
    return Unsupported("the input must have 1 to 3 spatial axes, but is ", x.ToString());
  }
  TENON_RETURN_IF_ERROR(ExpectRank(weights, x.rank(), "the weights"));
  const Dim& outputs = weights.shape[0];
  if (groups < 1 || (outputs.is_number() && outputs.number() % groups != 0)) {
    return Invalid("cannot split ", outputs.ToString(), " output channels into ", groups,
                   " groups");
  }
  // Empty weights could claim a kernel of any size.
  if (weights.shape.back() == 0) return Invalid("the weights have no input channels");
  const Dim channels = weights.shape.back() * groups;
  if (!MayEqual(x.shape.back(), channels) ||
      (weights.shape.back().is_number() && !channels.is_known())) {
    return Invalid("the input has ", x.shape.back().ToString(), " channels, but weights of ",
                   ToString(weights.shape), " in ", groups, " groups take ", channels.ToString());
  }
  return CheckProduct(arithmetic, clamp, inputs, {1}, {outputs});
}

absl::Status CheckAddend(const Arithmetic& arithmetic, Facts inputs, const Dims& output) {
  const Fact* const addend = inputs.find(kProductAddend);
  if (addend == nullptr) return absl::OkStatus();
  if (addend->type == DataType::kFloat32 && ProductType(arithmetic, inputs) == addend->type &&
      std::ranges::equal(addend->shape, output, MayEqual)) {
    return absl::OkStatus();
  }
  return Invalid("cannot add ", addend->ToString(), " to a product of shape ", ToString(output));
}

bool TreatsRowsAlike(const Arithmetic& arithmetic, Facts inputs) {
  if (const auto* dynamic = std::get_if<DynamicProduct>(&arithmetic)) {
    return dynamic->range != DynamicProduct::Range::kWholeTensor;
  }
  const Fact* zero = inputs.find(kProductInputZero);
  return zero == nullptr || (zero->has_rank && Product(zero->shape) == 1);
}

ReferenceProduct::ReferenceProduct(const Arithmetic& arithmetic, Clamp clamp, Inputs inputs,
                                   int64_t row_size, int64_t row_step)
    : arithmetic_(arithmetic), clamp_(clamp), sums_reals_(IsFloat(inputs[kProductWeights].type())) {
  const ConstTensor& x = inputs[kProductInput];
  if (const ConstTensor* bias = inputs.find(kProductBias)) {
    if (IsFloat(bias->type())) {
      bias_ = ToDoubles(*bias);
    } else {
      integer_bias_ = ToIntegers(*bias);
    }
  }
  if (inputs.has(kProductAddend)) addend_ = ToDoubles(inputs[kProductAddend]);
  if (IsFloat(x.type())) {
    real_x_ = ToDoubles(x);
  } else {
    x_ = ToIntegers(x);
  }
  if (sums_reals_) {
    real_w_ = ToDoubles(inputs[kProductWeights]);
    return;
  }
  w_ = ToIntegers(inputs[kProductWeights]);
  if (inputs.has(kProductInputZero)) x_zeros_ = ToIntegers(inputs[kProductInputZero]);
  if (inputs.has(kProductWeightZero)) w_zeros_ = ToIntegers(inputs[kProductWeightZero]);
  if (const WeightScales* weights = FindWeightScales(arithmetic)) {
    w_zeros_.assign(weights->zero_points.begin(), weights->zero_points.end());
  }
  if (const auto* quantized = std::get_if<QuantizedProduct>(&arithmetic)) {
    x_zeros_ = {quantized->input.zero_point};
    x_scales_ = {quantized->input.scale};
  } else if (const auto* dynamic = std::get_if<DynamicProduct>(&arithmetic)) {
    QuantizeInput(*dynamic, row_size, row_step);
  }
}

void ReferenceProduct::QuantizeInput(const DynamicProduct& dynamic, int64_t row_size,
                                     int64_t row_step) {
  const int64_t count = std::ssize(real_x_);
  if (count == 0) return;
  if (dynamic.range == DynamicProduct::Range::kWholeTensor) {
    row_size = count;
    row_step = 1;
  }
  x_.resize(count);
  x_zeros_.clear();
  x_scales_.clear();
  for (int64_t row = 0; row < count / row_size; ++row) {
    const int64_t first = row / row_step * row_size * row_step + row % row_step;
    const int64_t end = first + row_size * row_step;
    double low = 0;
    double high = 0;
    for (int64_t i = first; i < end; i += row_step) {
      low = std::fmin(low, real_x_[i]);
      high = std::fmax(high, real_x_[i]);
    }
    const DynamicScale chosen =
        ChooseDynamicScale(low, high, dynamic.range == DynamicProduct::Range::kSymmetricRows);
    for (int64_t i = first; i < end; i += row_step) {
      const double code = std::nearbyint(static_cast<float>(real_x_[i]) / chosen.scale);
      x_[i] = static_cast<int64_t>(std::fmin(std::fmax(code + chosen.zero_point, -128), 127));
    }
    x_zeros_.push_back(chosen.zero_point);
    x_scales_.push_back(chosen.scale);
  }
}

void ReferenceProduct::Begin(int64_t row, int64_t channel) {
  row_ = row;
  channel_ = channel;
  real_sum_ = 0;
  sum_ = 0;
}

void ReferenceProduct::Add(int64_t x, int64_t w, int64_t count, int64_t x_step, int64_t w_step) {
  if (sums_reals_) {
    for (int64_t i = 0; i < count; ++i) {
      real_sum_ += real_x_[x + i * x_step] * real_w_[w + i * w_step];
    }
    return;
  }
  const uint64_t x_zero = Cyclic(x_zeros_, row_);
  const uint64_t w_zero = Cyclic(w_zeros_, channel_);
  for (int64_t i = 0; i < count; ++i) {
    sum_ += (x_[x + i * x_step] - x_zero) * (w_[w + i * w_step] - w_zero);
  }
}

double ReferenceProduct::RealSum() const {
  if (sums_reals_) return real_sum_;
  return static_cast<double>(static_cast<int64_t>(sum_)) * Cyclic(x_scales_, row_) *
         Cyclic(FindWeightScales(arithmetic_)->scales, channel_);
}

void ReferenceProduct::End() {
  if (!sums_reals_ && FindWeightScales(arithmetic_) == nullptr) {
    const auto sum =
        static_cast<int64_t>(sum_ + (integer_bias_.empty() ? 0 : Cyclic(integer_bias_, channel_)));
    const double clamped = ApplyProductClamp(static_cast<double>(sum), clamp_);
    const bool inside = clamped == static_cast<double>(sum);
    results_.push_back(inside ? sum : static_cast<int64_t>(std::clamp(clamped, -9e18, 9e18)));
    return;
  }
  double real = RealSum() + (bias_.empty() ? 0 : Cyclic(bias_, channel_));
  if (!addend_.empty()) real += addend_[real_results_.size()];
  real = ApplyProductClamp(real, clamp_);
  if (const auto* quantized = std::get_if<QuantizedProduct>(&arithmetic_)) {
    real = std::nearbyint(real / quantized->output.scale) + quantized->output.zero_point;
  }
  real_results_.push_back(real);
}

void ReferenceProduct::Store(const Tensor& output) const {
  if (results_.empty()) {
    StoreDoubles(real_results_, output);
  } else {
    StoreIntegers(results_, output);
  }
}

}  // namespace tenon
