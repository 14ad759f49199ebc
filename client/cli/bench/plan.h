// Which loads a benchmark tries.
#pragma once

#include "absl/status/statusor.h"
#include "client/cli/bench/report.h"

namespace tenon::cli {

// "8", "1,2,4" or "FIRST:LAST[:STEP]"; each is positive.
absl::StatusOr<std::vector<double>> ParseSweep(absl::string_view text);

// An objective such as "p99=20ms".
struct Slo {
  size_t statistic = 0;  // In kLatencyNames.
  double limit_ms = 0;

  static absl::StatusOr<Slo> Parse(absl::string_view text);

  // No request failed, the latency is within the limit, and at a fixed rate no backlog was left.
  bool IsMetBy(const Measurement& run, double planned_seconds) const;
};

// Closes in on the highest rate that meets an objective: doubling or halving until one rate meets
// it and another does not, then bisecting to within 5%.
class RateSearch {
 public:
  RateSearch(double first, double lowest) : first_(first), lowest_(lowest) {}

  // Empty when the search is over.
  std::optional<double> Next() const;
  void Record(double rate, bool met) { (met ? met_ : missed_) = rate; }

 private:
  double first_;
  double lowest_;
  std::optional<double> met_;
  std::optional<double> missed_;
};

}  // namespace tenon::cli
