#include "server/repository/signature.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "proto/open_inference_messages.h"
#include "runtime/base/status.h"
#include "server/base/text.h"

namespace tenon {
namespace {

using ConfigDims = google::protobuf::RepeatedField<int64_t>;

absl::StatusOr<TensorShape> ConfigShape(const ConfigDims& dims, int64_t max_batch_size) {
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < kDynamic; })) {
    return Invalid("a dimension is below -1");
  }
  TensorShape shape(dims.begin(), dims.end());
  if (max_batch_size > 0) shape.insert(shape.begin(), kDynamic);
  return shape;
}

// The shapes that both the config and the network allow.
absl::StatusOr<TensorShape> CommonShape(TensorShape stated, const BindingInfo& binding,
                                        int64_t max_batch_size) {
  if (!binding.has_rank) return stated;
  const TensorShape& own = binding.info.shape;
  const auto agree = [](int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; };
  if (!std::ranges::equal(stated, own, agree)) {
    return Invalid("the config gives ", ShapeToString(stated), ", but the model has ",
                   ShapeToString(own));
  }
  if (max_batch_size > 0 && own[0] != kDynamic && (own[0] != 1 || max_batch_size != 1)) {
    return Invalid("max_batch_size is ", max_batch_size,
                   ", but the model's first axis is fixed: ", ShapeToString(own));
  }
  std::ranges::transform(stated, own, stated.begin(), std::ranges::max);
  return stated;
}

absl::Status CheckSameElements(const TensorShape& dims, const TensorShape& reshaped) {
  const auto fixed_count = [](TensorShape shape) {
    std::ranges::replace(shape, kDynamic, 1);
    return ByteSize(DataType::kUint8, shape);
  };
  TENON_ASSIGN_OR_RETURN(const size_t count, fixed_count(dims));
  TENON_ASSIGN_OR_RETURN(const size_t reshaped_count, fixed_count(reshaped));
  if (count == reshaped_count &&
      std::ranges::count(dims, kDynamic) == std::ranges::count(reshaped, kDynamic)) {
    return absl::OkStatus();
  }
  return Invalid(ShapeToString(dims), " cannot be reshaped to ", ShapeToString(reshaped));
}

// Applies one `input` or `output` entry. A reshape goes from the request's view to the network's.
template <typename Entry>
absl::Status ApplyEntry(const Entry& entry, int64_t max_batch_size, BindingInfo& binding,
                        std::optional<Signature::Reshape>& reshape) {
  const inference::DataType type = ToConfigType(binding.info.type);
  if (entry.data_type() != inference::TYPE_INVALID && entry.data_type() != type) {
    return Invalid("the config gives ", inference::DataType_Name(entry.data_type()),
                   ", but the model has ", inference::DataType_Name(type));
  }
  if (entry.dims().empty() && !entry.has_reshape()) return absl::OkStatus();
  TENON_ASSIGN_OR_RETURN(TensorShape dims, ConfigShape(entry.dims(), max_batch_size));
  if (entry.has_reshape()) {
    TENON_ASSIGN_OR_RETURN(TensorShape inner, ConfigShape(entry.reshape().shape(), max_batch_size));
    TENON_RETURN_IF_ERROR(CommonShape(inner, binding, max_batch_size).status());
    TENON_RETURN_IF_ERROR(CheckSameElements(dims, inner));
    reshape = {.from = dims, .to = inner};
    binding.info.shape = dims;
  } else {
    TENON_ASSIGN_OR_RETURN(binding.info.shape, CommonShape(dims, binding, max_batch_size));
  }
  binding.has_rank = true;
  return absl::OkStatus();
}

// Returns, by id, which bindings the config lists.
template <typename Entries>
absl::StatusOr<std::vector<bool>> ApplyEntries(
    const char* kind, const Entries& entries, int64_t max_batch_size,
    std::vector<BindingInfo>& bindings, std::vector<std::optional<Signature::Reshape>>& reshapes) {
  for (BindingInfo& binding : bindings) {
    binding.name = ValidUtf8(binding.name);
    binding.alias = ValidUtf8(binding.alias);
  }
  reshapes.resize(bindings.size());
  std::vector<bool> listed(bindings.size());
  for (const auto& entry : entries) {
    const BindingInfo* found = FindBinding(bindings, entry.name());
    if (found == nullptr) return Invalid("the model has no ", kind, " '", entry.name(), "'");
    if (listed[found->id]) return Invalid("the ", kind, " '", entry.name(), "' is listed twice");
    listed[found->id] = true;
    BindingInfo& binding = bindings[found->id];
    // Clients of this config know the tensor by the name that it uses.
    if (binding.name != entry.name()) std::swap(binding.name, binding.alias);
    TENON_RETURN_IF_ERROR(Within(ApplyEntry(entry, max_batch_size, binding, reshapes[binding.id]),
                                 kind, " '", entry.name(), "'"));
  }
  return listed;
}

bool AllStartDynamic(std::span<const BindingInfo> bindings, size_t lowest_rank) {
  return !bindings.empty() && std::ranges::all_of(bindings, [&](const BindingInfo& binding) {
    const TensorShape& shape = binding.info.shape;
    return binding.has_rank && shape.size() >= lowest_rank && shape[0] == kDynamic;
  });
}

}  // namespace

absl::StatusOr<OwnedTensor> Signature::Reshape::Apply(const OwnedTensor& tensor) const {
  if (!ShapeFits(from, tensor.shape())) {
    return Invalid("the config gives ", ShapeToString(from), ", but the tensor is ",
                   ShapeToString(tensor.shape()));
  }
  TensorInfo info = tensor.info();
  info.shape = to;
  auto open = info.shape.begin();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != kDynamic) continue;
    open = std::find(open, info.shape.end(), kDynamic);
    *open = tensor.shape()[axis];
  }
  return OwnedTensor::Create(std::move(info), tensor.buffer());
}

absl::StatusOr<Signature> Signature::Create(std::span<const BindingInfo> inputs,
                                            std::span<const BindingInfo> outputs,
                                            const inference::ModelConfig& config) {
  Signature result = {.inputs = {inputs.begin(), inputs.end()},
                      .outputs = {outputs.begin(), outputs.end()},
                      .max_batch_size = config.max_batch_size()};
  TENON_RETURN_IF_ERROR(ApplyEntries("input", config.input(), result.max_batch_size, result.inputs,
                                     result.input_reshapes)
                            .status());
  TENON_ASSIGN_OR_RETURN(const std::vector<bool> listed,
                         ApplyEntries("output", config.output(), result.max_batch_size,
                                      result.outputs, result.output_reshapes));
  for (std::optional<Reshape>& reshape : result.output_reshapes) {
    if (reshape) std::swap(reshape->from, reshape->to);
  }
  if (!config.output().empty()) {
    std::erase_if(result.outputs, [&](const BindingInfo& output) { return !listed[output.id]; });
  }
  // As in Triton, a config that gives shapes also says whether there is a batch axis.
  const bool stated =
      std::ranges::any_of(config.input(), [](auto& in) { return in.dims_size(); }) ||
      std::ranges::any_of(config.output(), [](auto& out) { return out.dims_size(); });
  result.has_batch_axis =
      result.max_batch_size > 0 ||
      (!stated && AllStartDynamic(result.inputs, 2) && AllStartDynamic(result.outputs, 1));
  return result;
}

inference::DataType ToConfigType(DataType type) {
  inference::DataType result = inference::TYPE_INVALID;
  std::ignore =
      inference::DataType_Parse(absl::StrCat("TYPE_", OpenInferenceTypeName(type)), &result);
  return result;
}

}  // namespace tenon
