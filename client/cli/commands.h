// The commands of `tenon`, each given what its command line said.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/bench/options.h"

namespace tenon::cli {

// Parses the arguments, runs a command, and returns the exit status.
int RunCommandLine(int argc, char** argv);

struct InferOptions {
  std::string model;
  // Where the model is served; without it, `model` is a file.
  std::optional<ServerOptions> server;
  int threads = 0;
  Precision precision = Precision::kFloat32;

  InputOptions inputs;
  std::vector<std::string> outputs;  // [NAME=]FILE
  ExpectOptions expect;
  bool dequantize = false;
  int top = 0;
  std::string labels;
  bool json = false;
  bool quiet = false;
  bool profile = false;
};

// `tenon run` and `tenon infer`.
absl::Status Infer(const InferOptions& options);

absl::Status Bench(const BenchOptions& options);
// Reports from the files that `tenon bench --json` printed.
absl::Status CombineReports(const std::vector<std::string>& paths, const ReportFiles& files);

struct InspectOptions {
  std::string model;
  std::vector<std::string> shapes;
  std::optional<std::string> dot;  // A path, or "-".
  bool json = false;
};

absl::Status Inspect(const InspectOptions& options);
absl::Status PrintOperators();

absl::Status CheckHealth(const ClientOptions& server);
// All of a server's models, or the one named.
absl::Status PrintModels(const ClientOptions& server, const std::string& name, bool json);
absl::Status LoadModel(const ClientOptions& server, const std::string& name);
absl::Status UnloadModel(const ClientOptions& server, const std::string& name);

}  // namespace tenon::cli
