#include "client/cli/bench/tally.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <ctime>

#include "absl/strings/str_format.h"
#include "client/cli/console/console.h"

namespace tenon::cli {
namespace {

std::atomic<bool> was_interrupted = false;

// About ten, each a fixed factor wider than the one before, since latencies span decades.
std::vector<LatencyBin> BinsOf(const Histogram& latency) {
  constexpr int kBins = 10;
  const auto least = static_cast<double>(std::max<int64_t>(latency.min().count(), 1));
  const double span = static_cast<double>(latency.max().count()) / least;
  std::vector<LatencyBin> bins;
  int64_t counted = 0;
  for (int i = 1; counted < latency.count(); ++i) {
    const Histogram::Duration edge(std::llround(least * std::pow(span, 1.0 * i / kBins)));
    const int64_t count = (i < kBins ? latency.CountUpTo(edge) : latency.count()) - counted;
    bins.push_back({Milliseconds(edge).count(), count});
    counted += count;
  }
  return bins;
}

}  // namespace

void Tally::Fail(const std::string& status, absl::string_view message, int64_t count) {
  Failures& entry = failures[status];
  if (entry.count == 0) entry.first_message = std::string(message);
  entry.count += count;
}

void Tally::Fail(const absl::Status& status) {
  Fail(absl::StatusCodeToString(status.code()), status.message());
}

void Tally::Merge(const Tally& other) {
  latency.Merge(other.latency);
  for (const auto& [status, entry] : other.failures) Fail(status, entry.first_message, entry.count);
}

int64_t Tally::errors() const {
  int64_t sum = 0;
  for (const auto& [status, entry] : failures) sum += entry.count;
  return sum;
}

Figures Tally::ToFigures(Seconds time) const {
  Figures figures = {.requests = requests(), .errors = errors()};
  figures.latency_ms.fill(NAN);
  if (latency.count() == 0) return figures;
  figures.throughput = static_cast<double>(latency.count()) / time.count();
  const auto ms = [](Histogram::Duration value) { return Milliseconds(value).count(); };
  const auto at = [&](double percent) { return ms(latency.Percentile(percent)); };
  figures.latency_ms = {ms(latency.min()), ms(latency.mean()), at(50), at(90), at(95), at(99),
                        at(99.9),          ms(latency.max())};
  return figures;
}

Measurement Tally::ToMeasurement(Seconds time, Seconds cpu_time) const {
  Measurement run = {ToFigures(time)};
  run.seconds = time.count();
  run.failures = failures;
  run.histogram = BinsOf(latency);
  if (run.requests > 0) run.cpu_us_per_request = cpu_time.count() * 1e6 / run.requests;
  run.interrupted = Interrupted();
  return run;
}

double Limit::Fraction(int64_t done, Seconds elapsed) const {
  return requests ? static_cast<double>(done) / std::max<int64_t>(*requests, 1)
                  : elapsed / duration;
}

std::string DescribeProgress(const Tally& tally, Seconds elapsed) {
  std::string text = absl::StrFormat("%.1f s", elapsed.count());
  if (tally.latency.count() > 0) {
    const Figures now = tally.ToFigures(elapsed);
    absl::StrAppend(&text, "  ", FormatNumber(now.throughput), "/s  p50 ",
                    FormatNumber(now.latency_ms[kP50]), " ms  p99 ",
                    FormatNumber(now.latency_ms[kP99]), " ms");
  }
  return absl::StrCat(text, "  ", Counted(tally.errors(), "error"));
}

Seconds ProcessCpuTime() { return Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC); }

void CatchInterrupts() {
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int) { was_interrupted = true; });
}

bool Interrupted() { return was_interrupted.load(std::memory_order_relaxed); }

}  // namespace tenon::cli
