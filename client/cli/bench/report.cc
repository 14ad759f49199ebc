#include "client/cli/bench/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/console/console.h"

namespace tenon::cli {
namespace {

std::string FormatLatency(double ms) { return std::isnan(ms) ? "-" : FormatNumber(ms); }

std::string FormatHistogram(const std::vector<LatencyBin>& bins) {
  int64_t tallest = 1;
  for (const LatencyBin& bin : bins) tallest = std::max(tallest, bin.count);
  TableRows rows;
  for (const auto& [up_to_ms, count] : bins) {
    constexpr int kWidth = 40;
    const double share =
        std::max(static_cast<double>(count) / tallest, count > 0 ? 1.0 / kWidth : 0);
    rows.push_back({"<=", FormatNumber(up_to_ms) + " ms", absl::StrCat(count), Bar(share, kWidth)});
  }
  return FormatTable(rows, "lrrl", "  ");
}

std::string FormatShare(const ServerShare& server, double mean_ms) {
  const auto part = [&](absl::string_view name, double ms) {
    return absl::StrFormat("%s %s ms (%.0f%%)", name, FormatNumber(ms), 100 * ms / mean_ms);
  };
  const double rest = std::max(0.0, mean_ms - server.queue_ms - server.compute_ms);
  return absl::StrCat(part("queue", server.queue_ms), ", ", part("compute", server.compute_ms),
                      ", ", part("the rest", rest));
}

std::string FormatMix(const std::map<std::string, Figures>& by_model) {
  TableRows rows = {{"model", "requests", "errors", "per second", "p50 ms", "p99 ms"}};
  for (const auto& [name, part] : by_model) {
    rows.push_back({name, absl::StrCat(part.requests), absl::StrCat(part.errors),
                    FormatNumber(part.throughput), FormatLatency(part.latency_ms[kP50]),
                    FormatLatency(part.latency_ms[kP99])});
  }
  return "\n" + FormatTable(rows, "lrrrrr", "  ");
}

std::string AlignSweepCells(const std::vector<std::string>& cells) {
  std::string line = absl::StrFormat("  %-16s", cells.front());
  for (size_t i = 1; i + 1 < cells.size(); ++i)
    absl::StrAppendFormat(&line, "%*s", i == 1 ? 11 : 9, cells[i]);
  return absl::StrCat(line, cells.back().empty() ? "" : "  ", cells.back(), "\n");
}

// A spreadsheet would run text that starts like a formula.
std::string CsvText(absl::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0;
  return absl::StrCat("\"", is_formula ? "'" : "", absl::StrReplaceAll(text, {{"\"", "\"\""}}),
                      "\"");
}

std::string CsvNumber(double value) { return std::isnan(value) ? "" : absl::StrCat(value); }

}  // namespace

std::string Load::ToString() const {
  return rate > 0 ? absl::StrCat("rate ", FormatNumber(rate))
                  : absl::StrCat("concurrency ", concurrency);
}

const Measurement& BenchReport::best() const {
  return *std::ranges::max_element(runs, std::less(), [](const Measurement& run) {
    return std::pair(run.meets_slo.value_or(false), run.throughput);
  });
}

std::string FormatMeasurement(const Measurement& run) {
  TableRows rows = {{"requests", absl::StrFormat("%d in %.2f s, %s%s", run.requests, run.seconds,
                                                 Counted(run.errors, "error"),
                                                 run.interrupted ? " (interrupted)" : "")},
                    {"throughput", FormatNumber(run.throughput) + " a second"}};
  for (const auto& [status, failures] : run.failures) {
    rows.push_back(
        {"errors", absl::StrCat(failures.count, " ", status, ": ", failures.first_message)});
  }
  if (run.requests == run.errors) return FormatTable(rows, "ll", "  ");

  if (run.server) rows.push_back({"server", FormatShare(*run.server, run.latency_ms[kMean])});
  rows.push_back({"CPU here", FormatNumber(run.cpu_us_per_request) + " us a request"});
  TableRows latencies = {{""}, {"latency ms"}};
  for (size_t i = 0; i < kLatencyNames.size(); ++i) {
    latencies[0].emplace_back(kLatencyNames[i]);
    latencies[1].push_back(FormatLatency(run.latency_ms[i]));
  }
  return absl::StrCat(
      FormatTable(rows, "ll", "  "), "\n", FormatTable(latencies, "lrrrrrrrr", "  "), "\n",
      FormatHistogram(run.histogram), run.by_model.empty() ? "" : FormatMix(run.by_model));
}

std::vector<std::string> SweepTitles() {
  return {"load", "per second", "errors", "p50 ms", "p90 ms", "p99 ms", "p99.9 ms", ""};
}

std::vector<std::string> SweepCells(const Measurement& run) {
  std::vector<std::string> cells = {run.load.ToString(), FormatNumber(run.throughput),
                                    absl::StrCat(run.errors)};
  for (const size_t i : {kP50, kP90, kP99, kP999})
    cells.push_back(FormatLatency(run.latency_ms[i]));
  std::vector<absl::string_view> remarks;
  if (run.meets_slo) remarks.emplace_back(*run.meets_slo ? "meets" : "misses");
  if (!run.generator_kept_up) remarks.emplace_back("generator behind");
  if (run.interrupted) remarks.emplace_back("interrupted");
  cells.push_back(absl::StrJoin(remarks, ", "));
  return cells;
}

std::string SweepHeading() { return AlignSweepCells(SweepTitles()); }
std::string SweepLine(const Measurement& run) { return AlignSweepCells(SweepCells(run)); }

std::string ReportsToCsv(std::span<const BenchReport> reports) {
  std::string csv = absl::StrCat("label,concurrency,rate,seconds,requests,errors,throughput,",
                                 absl::StrJoin(kLatencyNames, "_ms,"),
                                 "_ms,queue_ms,compute_ms,generator_kept_up\n");
  for (const BenchReport& report : reports) {
    for (const Measurement& run : report.runs) {
      const bool is_open = run.load.rate > 0;
      absl::StrAppend(&csv, CsvText(report.label), ",",
                      CsvNumber(is_open ? NAN : run.load.concurrency), ",",
                      CsvNumber(is_open ? run.load.rate : NAN), ",", run.seconds, ",", run.requests,
                      ",", run.errors, ",", run.throughput);
      for (const double ms : run.latency_ms) absl::StrAppend(&csv, ",", CsvNumber(ms));
      const ServerShare server = run.server.value_or(ServerShare{NAN, NAN});
      absl::StrAppend(&csv, ",", CsvNumber(server.queue_ms), ",", CsvNumber(server.compute_ms), ",",
                      run.generator_kept_up ? "true" : "false", "\n");
    }
  }
  return csv;
}

}  // namespace tenon::cli
