#pragma once

#include "absl/status/status.h"
#include "server/flags.h"

namespace tenon {

// Serves until SIGTERM or SIGINT. An error means that the start failed. It must be called before
// the process has any other thread.
absl::Status RunServer(const ServerOptions& options);

}  // namespace tenon
