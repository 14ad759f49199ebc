#include "client/cli/describe.h"

#include "absl/strings/str_format.h"
#include "client/cli/console/console.h"

namespace tenon::cli {
namespace {

std::string FormatQuantization(const Quantization* quantization) {
  if (quantization == nullptr) return "";
  const auto& [scales, offsets, axis] = *quantization;
  if (scales.size() != 1) return absl::StrCat(scales.size(), " scales along axis ", axis);
  return absl::StrFormat("scale %.9g, offset %d", scales[0], offsets[0]);
}

}  // namespace

std::string FormatBindings(std::span<const BindingInfo> inputs,
                           std::span<const BindingInfo> outputs) {
  TableRows rows;
  for (const auto& [noun, bindings] : {std::pair("input", inputs), std::pair("output", outputs)}) {
    for (const auto& [name, id, info, has_rank, alias] : bindings) {
      rows.push_back(
          {noun, name,
           has_rank ? info.ToString() : absl::StrCat(DataTypeName(info.type), " of any rank"),
           FormatQuantization(info.quantization.get()),
           alias.empty() || alias == name ? "" : "also " + alias});
    }
  }
  return FormatTable(rows, "lllll", "  ");
}

}  // namespace tenon::cli
