#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "client/cli/bench/plan.h"
#include "client/cli/bench/subject.h"
#include "client/cli/commands.h"
#include "client/cli/console/console.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/files/write_file.h"
#include "client/cli/json.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

// Enough to keep a server busy while its capacity is gauged.
constexpr int kGaugingConcurrency = 32;

// Empty where they are to be searched for.
absl::StatusOr<std::vector<Load>> ListLoads(const BenchOptions& options) {
  std::vector<Load> loads;
  const std::string& sweep = options.rate.empty() ? options.concurrency : options.rate;
  if (sweep.empty()) return options.slo.empty() ? std::vector<Load>{{.concurrency = 1}} : loads;
  TENON_ASSIGN_OR_RETURN(const std::vector<double> values, ParseSweep(sweep));
  for (const double value : values) {
    if (options.rate.empty() && (value != std::floor(value) || value > 100'000)) {
      return UsageError("--concurrency takes whole numbers up to 100000");
    }
    loads.push_back(options.rate.empty() ? Load{.concurrency = static_cast<int>(value)}
                                         : Load{.rate = value});
  }
  return loads;
}

absl::Status ClaimReportFiles(const ReportFiles& files, const std::vector<std::string>& read) {
  FileClaims claims;
  for (const std::string& path : read) claims.WillRead(path);
  for (const std::string& path : {files.csv, files.html}) {
    if (!path.empty()) TENON_RETURN_IF_ERROR(claims.WillWrite(path));
  }
  return absl::OkStatus();
}

absl::Status WriteReportFiles(const ReportFiles& files, std::span<const BenchReport> reports) {
  absl::Status status;
  if (!files.csv.empty()) status.Update(WriteWholeFile(files.csv, {ReportsToCsv(reports)}));
  if (!files.html.empty()) status.Update(WriteWholeFile(files.html, {ReportsToHtml(reports)}));
  return status;
}

class Benchmark {
 public:
  Benchmark(const BenchOptions& options, Subject& subject, std::optional<Slo> slo, bool is_sweep)
      : options_(options),
        subject_(subject),
        slo_(slo),
        is_sweep_(is_sweep),
        limit_{options.requests, Seconds(options.duration.value_or(is_sweep ? 3 : 5))},
        report_{.label = options.label.empty() ? absl::StrJoin(options.models, " ") : options.label,
                .setting = subject.Describe(),
                .slo = options.slo} {}

  absl::Status Run(const std::vector<Load>& loads, int peak_concurrency) {
    Say(Printable(report_.setting) + "\n");
    CatchInterrupts();
    if (options_.warmup > 0) {
      const auto concurrency =
          static_cast<int>(std::min<int64_t>(peak_concurrency, options_.warmup));
      subject_.Measure({concurrency}, {options_.warmup});
    }
    if (is_sweep_) Say("\n" + SweepHeading());
    for (const Load& load : loads) {
      if (report_.runs.empty() || !Interrupted()) Measure(load);
    }
    if (loads.empty()) Search();
    return Conclude();
  }

 private:
  void Say(const std::string& text) const {
    if (!options_.json && options_.files.csv != "-" && options_.files.html != "-") Print(text);
  }

  const Measurement& Measure(const Load& load) {
    Measurement& run = report_.runs.emplace_back(subject_.Measure(load, limit_));
    if (slo_) {
      const bool counted = limit_.requests && load.rate > 0;
      run.meets_slo =
          slo_->IsMetBy(run, counted ? *limit_.requests / load.rate : limit_.duration.count());
    }
    if (is_sweep_) Say(SweepLine(run));
    return run;
  }

  void Search() {
    constexpr double kLeastRequests = 10;  // Fewer say nothing of a percentile.
    const double capacity =
        subject_.Measure({kGaugingConcurrency}, {.duration = Seconds(1)}).throughput;
    const double lowest =
        std::max(capacity / 100, std::min(capacity / 4, kLeastRequests / limit_.duration.count()));
    RateSearch search(std::max(capacity, 1.0), std::max(lowest, 0.1));
    do {
      const double rate = *search.Next();
      search.Record(rate, *Measure({.rate = rate}).meets_slo);
    } while (search.Next() && !Interrupted());
  }

  absl::Status Conclude() {
    const Measurement& best = report_.best();
    const bool slo_is_met = best.meets_slo.value_or(false);
    if (!slo_ || slo_is_met || !is_sweep_) {
      const std::string title =
          slo_is_met  ? absl::StrCat("the highest load that meets ", options_.slo, ": ")
          : is_sweep_ ? "the highest throughput: "
                      : "";
      Say(absl::StrCat("\n", options_.server ? title + best.load.ToString() + "\n" : "",
                       FormatMeasurement(best)));
    }
    for (const std::string& warning : best.warnings) Note(warning);
    if (options_.json) Print(BenchReportToJson(report_));
    TENON_RETURN_IF_ERROR(WriteReportFiles(options_.files, {&report_, 1}));

    // A search for the limit is meant to overload the server, but never to make it wrong.
    Tally failed;
    for (const Measurement& run : report_.runs) {
      for (const auto& [status, entry] : run.failures) {
        if (!slo_is_met || status == kWrongAnswer)
          failed.Fail(status, entry.first_message, entry.count);
      }
    }
    std::string message =
        slo_ && !slo_is_met && !Interrupted() ? "no load that was tried meets " + options_.slo : "";
    for (const auto& [status, entry] : failed.failures) {
      absl::StrAppend(&message, message.empty() ? "" : "\n", Counted(entry.count, "request"),
                      " failed with ", status, ": ", entry.first_message);
    }
    return message.empty() ? absl::OkStatus() : absl::UnknownError(message);
  }

  const BenchOptions& options_;
  Subject& subject_;
  const std::optional<Slo> slo_;
  const bool is_sweep_;
  const Limit limit_;
  BenchReport report_;
};

}  // namespace

absl::Status Bench(const BenchOptions& options) {
  std::optional<Slo> slo;
  if (!options.slo.empty()) {
    TENON_ASSIGN_OR_RETURN(slo, Slo::Parse(options.slo));
  }
  TENON_ASSIGN_OR_RETURN(const std::vector<Load> loads, ListLoads(options));
  int peak_concurrency = loads.empty() ? kGaugingConcurrency : 1;
  for (const Load& load : loads) {
    peak_concurrency =
        std::max(peak_concurrency, load.rate > 0 ? kGaugingConcurrency : load.concurrency);
  }
  std::vector<std::string> read = options.inputs.files;
  read.insert(read.end(), options.expect.files.begin(), options.expect.files.end());
  if (!options.server) read.push_back(options.models[0]);
  TENON_RETURN_IF_ERROR(ClaimReportFiles(options.files, read));

  TENON_ASSIGN_OR_RETURN(
      const std::unique_ptr<Subject> subject,
      options.server ? OpenServerSubject(options, peak_concurrency) : OpenLocalSubject(options));
  return Benchmark(options, *subject, slo, loads.size() != 1).Run(loads, peak_concurrency);
}

absl::Status CombineReports(const std::vector<std::string>& paths, const ReportFiles& files) {
  TENON_RETURN_IF_ERROR(ClaimReportFiles(files, paths));
  std::vector<BenchReport> reports;
  std::multiset<std::string> labels;
  for (const std::string& path : paths) {
    TENON_ASSIGN_OR_RETURN(const Buffer file, Within(ReadFile(path), path));
    TENON_ASSIGN_OR_RETURN(const std::string text, Within(DecodeText(AsText(file)), path));
    TENON_ASSIGN_OR_RETURN(reports.emplace_back(), Within(BenchReportFromJson(text), path));
    labels.insert(reports.back().label);
  }
  for (size_t i = 0; i < reports.size(); ++i) {
    std::string& label = reports[i].label;
    if (labels.count(label) > 1)
      absl::StrAppend(&label, " (", std::filesystem::path(paths[i]).stem().string(), ")");
    if (files.csv == "-" || files.html == "-") continue;
    Print(absl::StrCat(i == 0 ? "" : "\n", Printable(label), "\n", SweepHeading()));
    for (const Measurement& run : reports[i].runs) Print(SweepLine(run));
  }
  return WriteReportFiles(files, reports);
}

}  // namespace tenon::cli
