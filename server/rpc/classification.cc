#include "server/rpc/classification.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "runtime/base/status.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// These bound the memory that is used outside the budget.
constexpr int64_t kMostClasses = 1'000'000;
constexpr size_t kMostClassTextBytes = size_t{16} << 20;

void AppendElement(absl::string_view element, std::string& text) {
  const auto length = static_cast<uint32_t>(element.size());
  absl::StrAppend(&text, absl::string_view(reinterpret_cast<const char*>(&length), sizeof(length)),
                  element);
}

absl::Status AppendTopClasses(const ConstTensor& item, int64_t count,
                              std::span<const std::string> labels, std::string& text) {
  const std::vector<double> values = ToDoubles(item);
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](size_t i) {
    return std::tuple(std::isnan(values[i]), std::isnan(values[i]) ? 0 : -values[i], i);
  };
  std::ranges::partial_sort(order, order.begin() + count, {}, rank);
  for (const size_t index : std::span(order).first(count)) {
    std::string entry =
        absl::StrFormat("%.*f:%d", IsFloat(item.type()) ? 6 : 0, values[index], index);
    if (index < labels.size()) absl::StrAppend(&entry, ":", labels[index]);
    AppendElement(entry, text);
    if (text.size() > kMostClassTextBytes) {
      return Exhausted("the classes take more than the limit of ", kMostClassTextBytes, " bytes");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WireTensor> Classify(std::string name, const ConstTensor& scores,
                                    bool has_batch_axis, int64_t count,
                                    std::span<const std::string> labels, MemoryBudget* budget) {
  const bool batched = has_batch_axis && scores.rank() > 0;
  const int64_t items = batched ? scores.shape()[0] : 1;
  const int64_t classes = NumElements(std::span(scores.shape()).subspan(batched ? 1 : 0));
  if (classes > kMostClasses) {
    return Invalid("classification takes at most ", kMostClasses, " classes, but got ", classes);
  }
  count = std::min(count, classes);
  const size_t item_bytes = classes * SizeOf(scores.type());
  std::string text;
  for (int64_t i = 0; i < items && count > 0; ++i) {
    TENON_ASSIGN_OR_RETURN(const ConstTensor item,
                           ConstTensor::Create({.shape = {classes}, .type = scores.type()},
                                               scores.bytes().subspan(i * item_bytes, item_bytes)));
    TENON_RETURN_IF_ERROR(AppendTopClasses(item, count, labels, text));
  }
  WireTensor result = {.name = std::move(name),
                       .encoding = WireEncoding::kStrings,
                       .info = {.shape = batched ? TensorShape{items, count} : TensorShape{count}}};
  TENON_ASSIGN_OR_RETURN(result.data, Buffer::CopyOf(std::as_bytes(std::span(text)), budget));
  return result;
}

}  // namespace tenon
