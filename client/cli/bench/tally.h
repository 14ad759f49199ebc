// What is counted while a load is held, in memory that does not grow with the count.
#pragma once

#include "absl/status/status.h"
#include "client/cli/bench/histogram.h"
#include "client/cli/bench/report.h"

namespace tenon::cli {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

// Failures that have no gRPC status.
inline constexpr char kWrongAnswer[] = "WRONG_ANSWER";
inline constexpr char kNotSent[] = "NOT_SENT";
inline constexpr char kNoAnswer[] = "NO_ANSWER";

struct Tally {
  Histogram latency;  // Of good answers only.
  std::map<std::string, Failures> failures;

  void Fail(const std::string& status, absl::string_view message, int64_t count = 1);
  void Fail(const absl::Status& status);
  void Merge(const Tally& other);

  int64_t errors() const;
  int64_t requests() const { return latency.count() + errors(); }
  Figures ToFigures(Seconds time) const;
  Measurement ToMeasurement(Seconds time, Seconds cpu_time) const;
};

// When a run ends: after this many requests, or else this long.
struct Limit {
  std::optional<int64_t> requests;
  Seconds duration{0};

  double Fraction(int64_t done, Seconds elapsed) const;
};

// For the progress line.
std::string DescribeProgress(const Tally& tally, Seconds elapsed);

Seconds ProcessCpuTime();

// From the first call on, Ctrl-C and SIGTERM ask for the run to end instead of ending the process.
void CatchInterrupts();
bool Interrupted();

}  // namespace tenon::cli
