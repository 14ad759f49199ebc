#include "server/server.h"

#include <csignal>
#include <future>
#include <memory>

#include "absl/strings/match.h"
#include "runtime/base/isa.h"
#include "runtime/base/resources.h"
#include "runtime/base/status.h"
#include "server/base/heap_keeper.h"
#include "server/base/text.h"
#include "server/memory_plan.h"
#include "server/metrics/exporter.h"
#include "server/rpc/endpoint.h"
#include "server/rpc/services.h"

namespace tenon {
namespace {

constexpr Seconds kShortWait(0.005);
constexpr Seconds kChoreInterval(0.25);

// SIGTERM and SIGINT, which only the thread that waits here receives.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
  }

  // Whether one came in time.
  bool Wait(Seconds time) const {
    const auto whole = std::chrono::floor<std::chrono::seconds>(time);
    const timespec limit = {.tv_sec = whole.count(),
                            .tv_nsec = static_cast<long>((time - whole).count() * 1e9)};
    return sigtimedwait(&signals_, nullptr, &limit) > 0;
  }

 private:
  sigset_t signals_;
};

size_t LargestMessage(const WireLimits& limits) {
  return limits.tensor_bytes + limits.header_bytes;
}

QueueLimits ForThisMachine(QueueLimits limits, size_t budget) {
  // No one model's queue may take the whole budget.
  limits.bytes = std::min(limits.bytes, budget / 4);
  // With one core, another thread could only take turns with the poller, so more runs stay on it.
  limits.quick_run = std::chrono::microseconds(UsableCores() == 1 ? 500 : 40);
  return limits;
}

class Server {
 public:
  explicit Server(const ServerOptions& options)
      : options_(options),
        memory_(PlanMemory(options.memory_limit, LargestMessage(options.calls.wire),
                           options.grpc_threads)),
        budget_(memory_.budget),
        heap_keeper_(options.memory_limit, budget_),
        workers_(std::make_unique<ThreadPool>(options.threads)),
        helpers_(std::make_unique<ThreadPool>(options.grpc_threads)),
        loader_(std::make_unique<ThreadPool>(1)),
        scheduler_(*workers_, &budget_, options.run),
        repository_(options.repository,
                    {.runtime = {.pool = workers_.get(), .budget = &budget_},
                     .run_limits = options.run,
                     .queue_limits = ForThisMachine(options.queue, memory_.budget),
                     .precisions = options.precisions}) {}

  // Calls end first, then the threads that served them, and only then what those threads use.
  ~Server() {
    repository_.Stop();
    for (const auto& endpoint : endpoints_) endpoint->Close();
    loader_.reset();
    helpers_.reset();
    workers_.reset();
  }

  // From here the server is live, though not ready.
  absl::Status Listen() {
    TENON_RETURN_IF_ERROR(repository_.Open());
    if (!options_.token_file.empty()) {
      TENON_ASSIGN_OR_RETURN(tokens_, Tokens::Open(options_.token_file));
    }
    backend_.reset(new Backend{options_.calls, budget_, repository_, scheduler_, tokens_.get(),
                               *helpers_, *loader_});
    TENON_RETURN_IF_ERROR(OpenMainPort());
    if (options_.health_port) TENON_RETURN_IF_ERROR(OpenHealthPort());
    if (options_.serves_metrics) TENON_RETURN_IF_ERROR(OpenMetricsPort());
    return absl::OkStatus();
  }

  absl::Status Serve(const StopSignals& signals) {
    std::future<absl::Status> loaded = OnLoader([this] { return repository_.LoadStartUpModels(); });
    while (!IsDone(loaded)) {
      if (signals.Wait(kShortWait)) return Drain(signals);
    }
    TENON_RETURN_IF_ERROR(loaded.get());
    Enter(Phase::kReady);
    Log(LogLevel::kInfo, "serving gRPC on ", endpoints_.front()->address());

    const bool polls = options_.repository.mode == ControlMode::kPoll;
    const Seconds tick = polls ? std::min(kChoreInterval, options_.poll_interval) : kChoreInterval;
    while (!signals.Wait(tick)) {
      if (tokens_ != nullptr) tokens_->Reread();
      repository_.ReleaseRetired();
      if (polls) PollIfDue();
    }
    return Drain(signals);
  }

 private:
  template <typename Work>
  std::future<absl::Status> OnLoader(Work work) {
    std::packaged_task<absl::Status()> task(work);
    std::future<absl::Status> result = task.get_future();
    loader_->Schedule(std::move(task));
    return result;
  }

  static bool IsDone(const std::future<absl::Status>& result) {
    return result.wait_for(Seconds(0)) == std::future_status::ready;
  }

  // The interval counts from the end of a poll, so that files have all of it to prove still.
  void PollIfDue() {
    if (Clock::now() < next_poll_.load()) return;
    next_poll_ = kNever;
    loader_->Schedule([this] {
      repository_.Poll();
      next_poll_ = FromNow(options_.poll_interval * 0.9);
    });
  }

  absl::Status OpenMainPort() {
    Routes routes;
    AddTenonService(*backend_, routes);
    AddOpenInferenceService(*backend_, routes);
    AddHealthService(routes);
    AddReflectionService(routes);
    TENON_RETURN_IF_ERROR(Open("listening on ",
                               {.host = options_.grpc_address,
                                .port = options_.grpc_port,
                                .tls = options_.tls,
                                .pollers = memory_.pollers,
                                .message_bytes = LargestMessage(options_.calls.wire),
                                .receive_bytes = memory_.receiving,
                                .accepts_compression = options_.accepts_compression},
                               std::move(routes)));
    if (memory_.pollers < options_.grpc_threads) {
      Log(LogLevel::kInfo, "the memory limit allows ", memory_.pollers, " of ",
          options_.grpc_threads, " gRPC threads");
    }
    const std::string& host = options_.grpc_address;
    const bool is_local = absl::StartsWith(host, "127.") || host == "localhost" || host == "::1";
    if (tokens_ != nullptr && options_.tls.certificate.empty() && !is_local) {
      Log(LogLevel::kWarning, "without TLS, tokens cross the network in plain text");
    }
    return absl::OkStatus();
  }

  absl::Status OpenHealthPort() {
    Routes routes;
    AddHealthService(routes);
    return Open("serving health on ",
                {.host = options_.grpc_address,
                 .port = *options_.health_port,
                 .message_bytes = 4096,
                 .receive_bytes = size_t{16} << 20},
                std::move(routes));
  }

  absl::Status Open(const char* announcement, const EndpointOptions& options, Routes routes) {
    TENON_ASSIGN_OR_RETURN(auto endpoint, Endpoint::Open(options, std::move(routes), *backend_));
    Log(LogLevel::kInfo, announcement, endpoint->address());
    endpoints_.push_back(std::move(endpoint));
    return absl::OkStatus();
  }

  absl::Status OpenMetricsPort() {
    const std::string& host = options_.metrics_address;
    TENON_ASSIGN_OR_RETURN(
        exporter_, MetricsExporter::Start(host, options_.metrics_port, [this] { return Read(); }));
    Log(LogLevel::kInfo, "serving metrics on http://", HostAndPort(host, exporter_->port()),
        "/metrics");
    return absl::OkStatus();
  }

  ServerReading Read() const {
    ServerReading reading = {.ready = backend_->phase == Phase::kReady,
                             .threads = options_.threads,
                             .memory_used = budget_.used(),
                             .memory_limit = budget_.limit(),
                             .unrouted = backend_->unrouted.Read()};
    for (const ModelListing& listing : repository_.catalog().List()) {
      reading.load_failed[listing.name] = !listing.reason.empty();
      if (const ModelHandle& model = listing.model) {
        reading.models.push_back({.name = model->name,
                                  .version = model->version,
                                  .totals = model->stats->Read(),
                                  .waiting = model->stats->waiting(),
                                  .memory_bytes = model->network->memory_bytes(),
                                  .load_seconds = model->load_time.count()});
      }
    }
    return reading;
  }

  void Enter(Phase phase) {
    backend_->phase = phase;
    for (const auto& endpoint : endpoints_) endpoint->AnnouncePhase();
  }

  // A second signal ends the waiting.
  absl::Status Drain(const StopSignals& signals) {
    repository_.Stop();
    Enter(Phase::kLeaving);
    bool hurry = options_.drain_delay.count() > 0 && signals.Wait(options_.drain_delay);
    Enter(Phase::kStopping);
    Log(LogLevel::kInfo, "stopping");
    const Clock::time_point give_up = FromNow(options_.exit_timeout);
    while (endpoints_.front()->has_inference_calls()) {
      if (hurry || Clock::now() >= give_up) {
        Log(LogLevel::kWarning, "cancelling the requests that have not finished");
        break;
      }
      hurry = signals.Wait(kShortWait);
    }
    return absl::OkStatus();
  }

  const ServerOptions& options_;
  const MemoryPlan memory_;
  MemoryBudget budget_;
  HeapKeeper heap_keeper_;
  std::unique_ptr<ThreadPool> workers_;
  std::unique_ptr<ThreadPool> helpers_;
  std::unique_ptr<ThreadPool> loader_;
  Scheduler scheduler_;
  Repository repository_;
  std::atomic<Clock::time_point> next_poll_ = Clock::time_point();
  std::unique_ptr<Tokens> tokens_;
  std::unique_ptr<Backend> backend_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;  // The main port first.
  std::unique_ptr<MetricsExporter> exporter_;
};

}  // namespace

absl::Status RunServer(const ServerOptions& options) {
  const StopSignals signals;
  Log(LogLevel::kInfo, "tenon-server " TENON_VERSION " (", IsaName(ActiveIsa()),
      "), threads: ", options.threads, ", memory limit: ", options.memory_limit >> 20, " MiB");
  Server server(options);
  TENON_RETURN_IF_ERROR(server.Listen());
  return server.Serve(signals);
}

}  // namespace tenon
