// What every call works with.
#pragma once

#include <atomic>
#include <cstdint>

#include "proto/wire.h"
#include "runtime/base/thread_pool.h"
#include "server/repository/repository.h"
#include "server/rpc/tokens.h"
#include "server/scheduler/scheduler.h"

namespace tenon {

enum class Phase : uint8_t {
  kStarting,
  kReady,
  kLeaving,   // Not ready, but still serving while load balancers notice.
  kStopping,  // Finishing what it has accepted.
};

struct CallOptions {
  WireLimits wire;
  // A stream is not read while this much of it is unanswered or unsent.
  size_t stream_requests = 256;
  size_t stream_bytes = size_t{64} << 20;
  // 0 for no limit.
  Seconds connection_age{0};
  bool log_requests = false;
};

struct Backend {
  const CallOptions options;
  MemoryBudget& budget;
  Repository& repository;
  Scheduler& scheduler;
  // Null if calls need none.
  const Tokens* tokens;
  // For work that must keep off both gRPC's threads and the models'. The helpers decode large
  // requests and list folders; the loader changes the repository.
  ThreadPool& helpers;
  ThreadPool& loader;

  std::atomic<Phase> phase = Phase::kStarting;
  // Of the requests that reach no model.
  ModelStats unrouted;
};

inline absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace tenon
