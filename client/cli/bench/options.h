#pragma once

#include "client/cli/files/options.h"
#include "client/cli/served_model.h"
#include "runtime/base/precision.h"

namespace tenon::cli {

// Where reports go, beside the terminal.
struct ReportFiles {
  std::string csv;
  std::string html;
};

struct BenchOptions {
  std::vector<std::string> models;  // One FILE, or NAME[=WEIGHT] for each of a mix.
  std::optional<ServerOptions> server;
  int threads = 0;  // The model's in this process, or the load generator's.
  Precision precision = Precision::kFloat32;  // Of a file.

  InputOptions inputs;
  ExpectOptions expect;
  bool check = false;

  // Each is a list such as "1,2,4" or a range such as "100:500:100".
  std::string concurrency;
  std::string rate;
  std::string slo;  // "p99=20ms"
  bool poisson = false;
  std::optional<int64_t> requests;
  std::optional<double> duration;
  int64_t warmup = 10;

  bool stream = false;
  bool npy = false;
  int connections = 0;

  std::string label;
  bool json = false;
  ReportFiles files;
};

}  // namespace tenon::cli
