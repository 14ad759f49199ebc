// Every JSON form that the tool writes or reads. Each is one line.
#pragma once

#include <span>
#include <string>

#include "client/cli/bench/report.h"
#include "client/cli/result.h"

namespace tenon {
struct ModelDescription;
struct ModelReport;
}  // namespace tenon

namespace tenon::cli {

std::string ResultToJson(const Result& result);
// The outputs in what ResultToJson wrote.
absl::StatusOr<NamedTensors> TensorsFromJson(absl::string_view text);

std::string ModelReportToJson(const ModelReport& report);
std::string ModelsToJson(const std::vector<ModelDescription>& models);

std::string BenchReportToJson(const BenchReport& report);
absl::StatusOr<BenchReport> BenchReportFromJson(absl::string_view text);

}  // namespace tenon::cli
