// tenon-server's command line and environment.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "server/base/log.h"
#include "server/rpc/backend.h"
#include "server/rpc/tls.h"

namespace tenon {

struct ServerOptions {
  RepositoryOptions repository;
  Seconds poll_interval{1};
  Precisions precisions;

  std::string grpc_address = "127.0.0.1";
  int grpc_port = 8001;
  std::optional<int> health_port;
  bool serves_metrics = true;
  std::string metrics_address = "127.0.0.1";
  int metrics_port = 8002;
  TlsFiles tls;
  std::string token_file;
  bool accepts_compression = false;

  int threads = 0;
  int grpc_threads = 0;
  size_t memory_limit = 0;
  CallOptions calls = {.wire = {.tensors = 1024,
                                .rank = 16,
                                // A 256 MiB tensor, with room for a .npy header and small inputs.
                                .tensor_bytes = size_t{272} << 20}};
  QueueLimits queue;
  RunOptions run = {.memory_limit = size_t{4} << 30, .output_limit = size_t{1} << 30};

  Seconds drain_delay{0};
  Seconds exit_timeout{30};
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
};

// The options, with those that depend on the machine filled in; or the exit status, after --help,
// --version or a message about wrong usage.
std::variant<ServerOptions, int> ParseServerFlags(int argc, char** argv);

}  // namespace tenon
