// Serves /metrics. All labels are made here, at each scrape, from the names in the repository.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/metrics/model_stats.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace tenon {

struct ModelReading {
  std::string name;
  int64_t version = 0;
  ModelStats::Totals totals;
  int64_t waiting = 0;
  size_t memory_bytes = 0;
  double load_seconds = 0;
};

struct ServerReading {
  bool ready = false;
  int threads = 0;
  size_t memory_used = 0;
  size_t memory_limit = 0;
  std::vector<ModelReading> models;
  // Of the requests that reached no model.
  ModelStats::Totals unrouted;
  // For each model in the repository, whether its last load failed.
  std::map<std::string, bool> load_failed;
};

class MetricsExporter {
 public:
  // `read` is called on the exporter's own threads.
  static absl::StatusOr<std::unique_ptr<MetricsExporter>> Start(
      const std::string& host, int port, std::function<ServerReading()> read);
  ~MetricsExporter();

  int port() const;

 private:
  MetricsExporter() = default;

  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace tenon
