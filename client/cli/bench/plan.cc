#include "client/cli/bench/plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "client/cli/console/console.h"

namespace tenon::cli {

absl::StatusOr<std::vector<double>> ParseSweep(absl::string_view text) {
  constexpr size_t kMostLoads = 1000;
  const absl::Status wrong = UsageError(absl::StrCat(
      "'", text,
      "' is not a positive number up to ten million, a list such as 1,2,4, or a range such as ",
      "100:500:100 of at most ", kMostLoads, " steps"));
  std::vector<double> loads;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    std::vector<double> numbers;
    for (const absl::string_view part : absl::StrSplit(item, ':')) {
      double& number = numbers.emplace_back();
      if (!absl::SimpleAtod(part, &number) || std::isnan(number) || number < 1e-3 || number > 1e7)
        return wrong;
    }
    const double first = numbers[0];
    const double last = numbers.size() > 1 ? numbers[1] : first;
    const double step = numbers.size() > 2 ? numbers[2] : 1;
    const double steps = std::floor((last - first) / step + 1e-9);
    if (numbers.size() > 3 || steps < 0 || steps + loads.size() >= kMostLoads) return wrong;
    for (int i = 0; i <= steps; ++i) loads.push_back(first + i * step);
  }
  return loads;
}

absl::StatusOr<Slo> Slo::Parse(absl::string_view text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  const auto name = std::ranges::find(kLatencyNames, parts.first);
  absl::Duration limit;
  if (name == kLatencyNames.end() || !absl::ParseDuration(parts.second, &limit) ||
      limit <= absl::ZeroDuration()) {
    return UsageError(absl::StrCat("--slo takes the form p99=20ms, with one of ",
                                   absl::StrJoin(kLatencyNames, ", "),
                                   " and a time in us, ms or s"));
  }
  return Slo{static_cast<size_t>(name - kLatencyNames.begin()), absl::ToDoubleMilliseconds(limit)};
}

bool Slo::IsMetBy(const Measurement& run, double planned_seconds) const {
  // A queue that grows through a short run would break any limit in a longer one.
  const double drain_seconds = run.seconds - planned_seconds - run.latency_ms[0] / 1000;
  const bool kept_pace = run.load.rate == 0 || drain_seconds <= 0.05 * planned_seconds;
  return !run.interrupted && run.errors == 0 && kept_pace && run.latency_ms[statistic] <= limit_ms;
}

std::optional<double> RateSearch::Next() const {
  if (met_ && missed_) {
    return *missed_ > 1.05 * *met_ ? std::optional(std::sqrt(*met_ * *missed_)) : std::nullopt;
  }
  if (missed_) return *missed_ / 2 >= lowest_ ? std::optional(*missed_ / 2) : std::nullopt;
  return met_ ? 2 * *met_ : first_;
}

}  // namespace tenon::cli
