// What `tenon bench` found: plain numbers, from which each form of the report is made.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon::cli {

inline constexpr std::array kLatencyNames = {"min", "mean", "p50",   "p90",
                                             "p95", "p99",  "p99.9", "max"};
inline constexpr size_t kMean = 1, kP50 = 2, kP90 = 3, kP99 = 5, kP999 = 6, kMax = 7;

// A closed loop keeps `concurrency` requests in flight. An open one starts `rate` a second.
struct Load {
  int concurrency = 0;
  double rate = 0;

  std::string ToString() const;
};

struct Figures {
  int64_t requests = 0;  // Errors included.
  int64_t errors = 0;
  double throughput = 0;  // Good answers a second.
  // Of the good answers, in the order of kLatencyNames; NaN if there were none.
  std::array<double, kLatencyNames.size()> latency_ms = {};
};

struct Failures {
  int64_t count = 0;
  std::string first_message;
};

struct LatencyBin {
  double up_to_ms = 0;
  int64_t count = 0;
};

// Means for one request, by the server's own clock.
struct ServerShare {
  double queue_ms = 0;
  double compute_ms = 0;
};

// One load, held for a time.
struct Measurement : Figures {
  Load load;
  double seconds = 0;
  std::map<std::string, Failures> failures;  // By status.
  std::vector<LatencyBin> histogram;
  std::map<std::string, Figures> by_model;  // Only for a mix.
  std::optional<ServerShare> server;
  double cpu_us_per_request = 0;  // This process's.
  bool generator_kept_up = true;
  std::vector<std::string> warnings;
  bool interrupted = false;
  std::optional<bool> meets_slo;
};

struct BenchReport {
  std::string label;    // Tells it from others on one chart.
  std::string setting;  // What was measured, where and how.
  std::string slo;
  std::vector<Measurement> runs;

  // The fastest run, among those that meet the objective if any does. There must be one.
  const Measurement& best() const;
};

// One run in full.
std::string FormatMeasurement(const Measurement& run);
// Several, one to a line. A line's columns do not move with its contents, so each can be printed
// as it comes.
std::string SweepHeading();
std::string SweepLine(const Measurement& run);
// The same columns as cells.
std::vector<std::string> SweepTitles();
std::vector<std::string> SweepCells(const Measurement& run);

std::string ReportsToCsv(std::span<const BenchReport> reports);
// One page with no script, font or other file behind it.
std::string ReportsToHtml(std::span<const BenchReport> reports);

}  // namespace tenon::cli
