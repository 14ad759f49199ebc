#include "server/metrics/exporter.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <span>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/isa.h"
#include "server/base/text.h"

namespace tenon {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Gathers series into their families.
class Scrape {
 public:
  void Gauge(const char* name, const char* help, const Labels& labels, double value) {
    Add(name, help, MetricType::Gauge, labels).gauge.value = value;
  }

  void Requests(const Labels& model, const ModelStats::Totals& totals) {
    for (size_t code = 0; code < kStatusCodes; ++code) {
      if (code != 0 && totals.requests[code] == 0) continue;
      Labels labels = model;
      labels.push_back({"status", absl::StatusCodeToString(static_cast<absl::StatusCode>(code))});
      Add("tenon_requests_total", "Inference requests, by gRPC status.", MetricType::Counter,
          labels)
          .counter.value = totals.requests[code];
    }
  }

  // `unit` is how many of the counts' units make one of the metric's.
  void Histogram(const char* name, const char* help, const Labels& labels,
                 const ModelStats::Totals::Histogram& counts,
                 std::span<const uint64_t> bounds = kNanosecondBounds, double unit = 1e9) {
    auto& histogram = Add(name, help, MetricType::Histogram, labels).histogram;
    histogram.sample_sum = counts.sum / unit;
    for (size_t i = 0; i <= bounds.size(); ++i) {
      histogram.sample_count += counts.buckets[i];
      histogram.bucket.push_back(
          {histogram.sample_count,
           i < bounds.size() ? bounds[i] / unit : std::numeric_limits<double>::infinity()});
    }
  }

  std::vector<prometheus::MetricFamily> Finish() { return std::move(families_); }

 private:
  prometheus::ClientMetric& Add(const char* name, const char* help, MetricType type,
                                const Labels& labels) {
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {name, help, type});
    return family->metric.emplace_back(prometheus::ClientMetric{.label = labels});
  }

  std::vector<prometheus::MetricFamily> families_;
};

void AddModelSeries(const ModelReading& model, Scrape& scrape) {
  const Labels labels = {{"model", model.name}, {"version", absl::StrCat(model.version)}};
  scrape.Requests(labels, model.totals);
  scrape.Histogram("tenon_request_duration_seconds",
                   "From a successful request's arrival to its answer.", labels,
                   model.totals.total);
  scrape.Histogram("tenon_queue_duration_seconds", "A successful request's wait for a thread.",
                   labels, model.totals.queue);
  scrape.Histogram("tenon_compute_duration_seconds", "A successful request's run of the network.",
                   labels, model.totals.compute);
  scrape.Histogram("tenon_batch_size", "Requests in each run of the network.", labels,
                   model.totals.batch_size, kBatchSizeBounds, 1);
  scrape.Gauge("tenon_queue_depth", "Requests waiting for a thread.", labels, model.waiting);
  scrape.Gauge("tenon_model_memory_bytes", "Weights, and the arenas kept for later runs.", labels,
               model.memory_bytes);
  scrape.Gauge("tenon_model_load_duration_seconds", "The time taken to load and warm the model.",
               labels, model.load_seconds);
}

class ReadingCollector : public prometheus::Collectable {
 public:
  explicit ReadingCollector(std::function<ServerReading()> read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const ServerReading server = read_();
    Scrape scrape;
    scrape.Gauge("tenon_build_info", "The server's version and vector instructions.",
                 {{"version", TENON_VERSION}, {"isa", std::string(IsaName(ActiveIsa()))}}, 1);
    scrape.Gauge("tenon_ready", "1 while the server should get requests.", {}, server.ready);
    scrape.Gauge("tenon_threads", "The thread budget.", {}, server.threads);
    scrape.Gauge("tenon_memory_budget_bytes", "The memory for models, requests, runs and answers.",
                 {}, server.memory_limit);
    scrape.Gauge("tenon_memory_used_bytes", "How much of that budget is in use.", {},
                 server.memory_used);
    scrape.Requests({{"model", ""}, {"version", ""}}, server.unrouted);
    for (const ModelReading& model : server.models) AddModelSeries(model, scrape);
    for (const auto& [name, failed] : server.load_failed) {
      scrape.Gauge("tenon_model_load_failed", "1 if the model's last load failed.",
                   {{"model", name}}, failed);
    }
    return scrape.Finish();
  }

 private:
  const std::function<ServerReading()> read_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsExporter>> MetricsExporter::Start(
    const std::string& host, int port, std::function<ServerReading()> read) {
  std::unique_ptr<MetricsExporter> exporter(new MetricsExporter);
  const std::string address = HostAndPort(host, port);
  try {
    exporter->exposer_ = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    return absl::UnavailableError(absl::StrCat(
        "cannot serve metrics on ", address,
        ": the port is in use, or the address is not this machine's (see --metrics-port)"));
  }
  exporter->collector_ = std::make_shared<ReadingCollector>(std::move(read));
  exporter->exposer_->RegisterCollectable(exporter->collector_);
  return exporter;
}

MetricsExporter::~MetricsExporter() {
  if (exposer_ == nullptr) return;
  // This waits for a scrape that is under way. The web server then takes up to two seconds to
  // notice that it should stop, which nothing needs to wait for.
  exposer_->RemoveCollectable(collector_);
  std::thread([exposer = std::move(exposer_)] {}).detach();
}

int MetricsExporter::port() const { return exposer_->GetListeningPorts().front(); }

}  // namespace tenon
