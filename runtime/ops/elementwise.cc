#include "runtime/ops/elementwise.h"

#include "runtime/ops/rules.h"
#include "runtime/tensor/element_conversion.h"

namespace tenon {

std::vector<int64_t> BroadcastPositions(std::span<const int64_t> from,
                                        std::span<const int64_t> to) {
  const TensorShape strides = BroadcastStrides(from, static_cast<int>(to.size()));
  std::vector<int64_t> positions;
  positions.reserve(NumElements(to));
  ForEachIndex(to, [&](auto index) { positions.push_back(Dot(index, strides)); });
  return positions;
}

void CombineElements(Facts inputs, Fact& output, absl::FunctionRef<Dim(const Dims&)> combine) {
  // In a narrower or unsigned type, a size might wrap around.
  const DataType type = output.type;
  if (type != DataType::kInt64 && type != DataType::kInt32 && type != DataType::kBool) return;
  bool symbolic = false;
  for (int i = 0; i < inputs.size(); ++i) symbolic |= inputs[i].elements.has_value();
  if (!symbolic || !output.is_concrete() || output.num_elements() > kMaxSymbolicElements) return;

  std::vector<Dims> operands(output.num_elements());
  for (int i = 0; i < inputs.size(); ++i) {
    const std::optional<Dims> elements = inputs[i].Elements();
    if (!elements) return;
    const Dims spread = BroadcastValues(*elements, inputs[i].sizes(), output.sizes());
    for (size_t at = 0; at < spread.size(); ++at) operands[at].push_back(spread[at]);
  }
  Dims& results = output.elements.emplace();
  for (const Dims& each : operands) {
    const Dim result = combine(each);
    const bool wraps = type == DataType::kInt32 && result.is_number();
    results.push_back(wraps ? Dim(static_cast<int32_t>(result.number())) : result);
  }
}

int64_t SaturateTo(DataType type, double value) {
  return VisitType(
      type, [=]<typename T>(T) { return ConvertElement<int64_t>(ConvertElement<T>(value)); });
}

}  // namespace tenon
