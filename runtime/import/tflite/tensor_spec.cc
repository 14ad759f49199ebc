#include "runtime/import/tflite/tensor_spec.h"

#include <algorithm>
#include <cmath>

namespace tenon::tflite {
namespace {

absl::StatusOr<DataType> ReadType(schema::TensorType type) {
  using enum schema::TensorType;
  // clang-format off
  switch (type) {
    case BOOL: return DataType::kBool;
    case INT4: case INT8: return DataType::kInt8;
    case UINT8: return DataType::kUint8;
    case INT16: return DataType::kInt16;
    case UINT16: return DataType::kUint16;
    case INT32: return DataType::kInt32;
    case UINT32: return DataType::kUint32;
    case INT64: return DataType::kInt64;
    case UINT64: return DataType::kUint64;
    case FLOAT16: return DataType::kFloat16;
    case BFLOAT16: return DataType::kBFloat16;
    case FLOAT32: return DataType::kFloat32;
    case FLOAT64: return DataType::kFloat64;
    default: break;
  }
  // clang-format on
  return Unsupported("the tensor type ",
                     NameOrNumber(schema::EnumNameTensorType(type), static_cast<int>(type)),
                     " is not supported");
}

absl::StatusOr<TensorShape> ReadShape(const flatbuffers::Vector<int32_t>* sizes, DataType type) {
  if (Count(sizes) > kMaxRank) {
    return Invalid("a tensor has rank ", Count(sizes), ", over the limit of ", kMaxRank);
  }
  const std::vector<int32_t> shape = ToVector(sizes);
  TensorShape least(shape.begin(), shape.end());
  std::ranges::replace(least, kDynamic, 1);
  TENON_RETURN_IF_ERROR(ByteSize(type, least).status());
  return TensorShape(shape.begin(), shape.end());
}

bool Holds(DataType type, int64_t value) {
  return VisitType(type, [value]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) return std::in_range<T>(value);
    return false;
  });
}

absl::Status CheckQuantization(const Quantization& quantization, const TensorInfo& info) {
  const auto& [scales, offsets, axis] = quantization;
  if (offsets.size() != scales.size()) {
    return Invalid("a tensor has ", scales.size(), " scales, but ", offsets.size(), " zero points");
  }
  if (scales.size() > 1 &&
      (axis < 0 || axis >= std::ssize(info.shape) || info.shape[axis] != std::ssize(scales))) {
    return Invalid(scales.size(), " scales do not fit axis ", axis, " of ", info.ToString());
  }
  if (!std::ranges::all_of(scales,
                           [](float scale) { return std::isfinite(scale) && scale >= 0; })) {
    return Invalid("a quantisation scale is negative or not finite");
  }
  if (const auto [least, most] = std::ranges::minmax(offsets);
      !Holds(info.type, least) || !Holds(info.type, most)) {
    return Invalid("a zero point is outside the range of ", DataTypeName(info.type));
  }
  return absl::OkStatus();
}

absl::Status ReadQuantization(ModelFile& file, const schema::QuantizationParameters& parameters,
                              TensorInfo& info) {
  if (const int kind = parameters.details_kind(); kind != 0) {
    constexpr std::array kKinds = {"", "custom", "blockwise", "multi-axis"};
    return Unsupported(kind < kKinds.size() ? kKinds[kind] : "an unknown kind of",
                       " quantisation is not supported");
  }
  TENON_RETURN_IF_ERROR(
      file.Charge(4 * Count(parameters.scale()) + 8 * Count(parameters.zero_point())));
  Quantization read = {ToVector(parameters.scale()), ToVector(parameters.zero_point())};
  // Some converters mark plain integers with a scale of 0.
  if (read.scales.empty() || read.scales == std::vector<float>{0}) return absl::OkStatus();
  if (read.offsets.size() == 1) read.offsets.resize(read.scales.size(), int64_t{read.offsets[0]});
  // A depthwise bias may repeat the axis of its weights, which it does not have.
  if (read.scales.size() > 1 && info.shape.size() > 1) read.axis = parameters.axis();
  TENON_RETURN_IF_ERROR(CheckQuantization(read, info));
  info.quantization = std::make_shared<Quantization>(std::move(read));
  return absl::OkStatus();
}

absl::StatusOr<OwnedTensor> WidenNibbles(const TensorInfo& info, const Buffer& packed) {
  TENON_ASSIGN_OR_RETURN(const size_t count, ByteSize(info.type, info.shape));
  if (packed.size() != (count + 1) / 2) {
    return Invalid(count, " INT4 values do not take ", packed.size(), " bytes");
  }
  TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, OwnedTensor::Allocate(info));
  const std::span<int8_t> codes = tensor.mutable_values<int8_t>();
  for (size_t i = 0; i < count; ++i) {
    const int nibble = (packed.as<uint8_t>()[i / 2] >> (i % 2 * 4)) & 15;
    codes[i] = static_cast<int8_t>((nibble ^ 8) - 8);
  }
  return tensor;
}

}  // namespace

absl::StatusOr<TensorSpec> ReadTensorSpec(ModelFile& file, const schema::Tensor& tensor) {
  if (tensor.sparsity() != nullptr) return Unsupported("sparse tensors are not supported");
  if (tensor.external_buffer() != 0) {
    return Unsupported("weights in an external buffer are not supported");
  }
  TensorSpec spec = {.name = ShortName(tensor.name()), .is_variable = tensor.is_variable()};
  TensorInfo& info = spec.info;
  TENON_ASSIGN_OR_RETURN(info.type, ReadType(tensor.type()));
  TENON_ASSIGN_OR_RETURN(const Buffer bytes, file.ReadBuffer(tensor.buffer(), SizeOf(info.type)));
  const bool has_signature = bytes.size() == 0 && Count(tensor.shape_signature()) > 0;
  TENON_ASSIGN_OR_RETURN(
      info.shape, ReadShape(has_signature ? tensor.shape_signature() : tensor.shape(), info.type));

  if (tensor.type() == schema::TensorType::INT4) {
    if (bytes.size() == 0) return Unsupported("the tensor type INT4 is supported only for weights");
    TENON_RETURN_IF_ERROR(file.Charge(static_cast<int64_t>(bytes.size())));
    TENON_ASSIGN_OR_RETURN(spec.constant, WidenNibbles(info, bytes));
  } else if (bytes.size() > 0) {
    TENON_ASSIGN_OR_RETURN(spec.constant, OwnedTensor::Create(info, bytes));
  }
  if (tensor.quantization() != nullptr && IsInteger(info.type)) {
    TENON_RETURN_IF_ERROR(ReadQuantization(file, *tensor.quantization(), info));
  }
  return spec;
}

}  // namespace tenon::tflite
