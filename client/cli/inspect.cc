#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/console/console.h"
#include "client/cli/describe.h"
#include "client/cli/files/inputs.h"
#include "client/cli/files/write_file.h"
#include "client/cli/json.h"
#include "runtime/base/status.h"
#include "runtime/runtime.h"

namespace tenon::cli {
namespace {

std::string FormatOperatorCounts(absl::string_view title,
                                 const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, [](auto& a, auto& b) { return a.second > b.second; });
  TableRows rows;
  int64_t total = 0;
  for (const auto& [name, count] : sorted) {
    rows.push_back({absl::StrCat(count), name});
    total += count;
  }
  return absl::StrCat("\n", Counted(total, "operator"), " ", title, "\n",
                      FormatTable(rows, "rl", "  "));
}

std::string FormatCosts(const ModelReport& report, bool has_open_shapes) {
  const std::string unknown = "depends on the data, or on a --shape";
  const char* basis = has_open_shapes ? "with each open dimension as 1; see --shape" : "";
  TableRows rows = {{"multiply-adds", unknown},
                    {"weights", FormatBytes(report.weight_bytes)},
                    {"memory per run", unknown}};
  if (const auto& count = report.multiply_adds) {
    rows[0][1] =
        *count < 1'000'000 ? absl::StrCat(*count) : FormatNumber(*count / 1e6) + " million";
    rows[0].emplace_back(basis);
  }
  if (report.run_bytes) rows[2] = {rows[2][0], FormatBytes(*report.run_bytes), basis};
  return "\n" + FormatTable(rows, "lll");
}

}  // namespace

absl::Status Inspect(const InspectOptions& options) {
  TENON_ASSIGN_OR_RETURN(ModelReport report, Within(InspectModel(options.model), options.model));
  std::vector<BindingInfo> inputs = report.inputs;
  if (!options.shapes.empty()) {
    TENON_RETURN_IF_ERROR(ApplyShapes(options.shapes, inputs));
    std::map<std::string, TensorShape> shapes;
    for (const BindingInfo& input : inputs) {
      if (!input.info.is_dynamic()) shapes[input.name] = input.info.shape;
    }
    TENON_ASSIGN_OR_RETURN(report, Within(InspectModel(options.model, shapes), options.model));
  }

  if (options.dot && report.loadable.ok()) {
    FileClaims claims;
    claims.WillRead(options.model);
    TENON_RETURN_IF_ERROR(claims.WillWrite(*options.dot));
    TENON_RETURN_IF_ERROR(WriteWholeFile(*options.dot, {report.dot}));
  }
  if (options.dot == "-") return Within(report.loadable, options.model);

  if (options.json) {
    Print(ModelReportToJson(report));
  } else {
    Print(absl::StrCat(Printable(options.model), "  ", report.format, "\n",
                       FormatBindings(report.inputs, report.outputs),
                       FormatOperatorCounts("in the file", report.operator_counts)));
    if (report.loadable.ok()) {
      const auto is_open = [](const BindingInfo& input) { return input.info.is_dynamic(); };
      Print(FormatOperatorCounts("once optimised", report.optimized_operator_counts) +
            FormatCosts(report, std::ranges::any_of(inputs, is_open)));
    }
  }
  return Within(report.loadable, options.model, " cannot be loaded");
}

absl::Status PrintOperators() {
  Print(DescribeSupportedOperators());
  return absl::OkStatus();
}

}  // namespace tenon::cli
