#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "runtime/base/isa.h"
#include "runtime/base/resources.h"

namespace tenon {
namespace {

constexpr int kWrongUsage = 2;
constexpr size_t kLargestCount = 1'000'000;

constexpr char kFooter[] = R"(
Each flag can also come from a variable: --grpc-port from TENON_GRPC_PORT, and so on.
A SIZE is in bytes, or has a unit: 64KiB, 512MiB, 2GiB.

Examples:
  tenon-server model.onnx
  tenon-server --model-repository ./models --model-control-mode poll --grpc-address 0.0.0.0)";

// Declares flags in groups, each showing its default.
class FlagSet {
 public:
  explicit FlagSet(CLI::App& app) : app_(app) {}

  void Group(const char* name) { app_.option_defaults()->group(name); }

  CLI::Option* Text(const char* name, std::string& value, const char* type, const char* help) {
    // An unset shell variable must not switch off a token file or TLS.
    const auto not_empty = [](const std::string& text) {
      return text.empty() ? "it is empty" : "";
    };
    return app_.add_option(name, value, help)
        ->type_name(type)
        ->capture_default_str()
        ->check(not_empty);
  }
  template <typename T>
  CLI::Option* Number(const char* name, T& value, int64_t least, int64_t most, const char* help) {
    return app_.add_option(name, value, help)
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(least, most).description(""));
  }
  CLI::Option* Size(const char* name, size_t& value, const char* help) {
    return app_.add_option(name, value, help)
        ->type_name("SIZE")
        ->default_str(absl::StrCat(value >> 20, "MiB"))
        ->check(CLI::Range(size_t{1}, size_t{1} << 60).description(""))
        ->transform(CLI::AsSizeValue(true).description(""));
  }
  void Time(const char* name, Seconds& value, double least, const char* help) {
    app_.add_option_function<double>(
            name, [&value](double seconds) { value = Seconds(seconds); }, help)
        ->type_name("SECONDS")
        ->default_str(absl::StrCat(value.count()))
        ->check(CLI::Range(least, 1e7).description(""));
  }
  // `names` are in the order of the enum.
  template <typename Enum>
  void Choice(const char* name, Enum& value, const std::vector<std::string>& names,
              const char* help) {
    const auto set = [&value, names](const std::string& text) {
      value = static_cast<Enum>(std::ranges::find(names, text) - names.begin());
    };
    app_.add_option_function<std::string>(name, set, help)
        ->type_name("")
        ->default_str(names[static_cast<size_t>(value)])
        ->check(CLI::IsMember(names));
  }
  void Switch(const char* name, bool& value, const char* help) { app_.add_flag(name, value, help); }

 private:
  CLI::App& app_;
};

// Triton's switches for TLS. Here the files themselves switch it on.
struct TlsSwitches {
  bool tls = false;
  bool mutual = false;
};

void SetPrecisions(const std::vector<std::string>& choices, Precisions& precisions) {
  for (const std::string& choice : choices) {
    const size_t equals = choice.rfind('=');
    const bool is_named = equals != std::string::npos;
    const auto precision = ParsePrecision(is_named ? choice.substr(equals + 1) : choice);
    if (!precision.ok()) {
      throw CLI::ValidationError("--precision", std::string(precision.status().message()));
    }
    precisions[is_named ? choice.substr(0, equals) : ""] = *precision;
  }
}

void DeclareFlags(CLI::App& app, ServerOptions& options, TlsSwitches& switches) {
  FlagSet flags(app);
  flags.Group("Models");
  app.add_option("PATH,--model-repository", options.repository.paths,
                 "A .onnx or .tflite file, or a folder of such files and NAME/VERSION/ folders");
  flags.Choice("--model-control-mode", options.repository.mode, {"none", "poll", "explicit"},
               "Load once; follow the files; or wait for load and unload calls");
  flags.Time("--repository-poll-secs", options.poll_interval, 0.01, "How often poll mode looks");
  app.add_option("--load-model", options.repository.start_up_models,
                 "A model for explicit mode to load at the start, or * for all")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.add_option_function<std::vector<std::string>>(
         "--precision", [&](const auto& choices) { SetPrecisions(choices, options.precisions); },
         "Of float32 products, on Arm, for one model or for all")
      ->type_name("[NAME=]fp32|bf16|fp16")
      ->delimiter(',')
      ->allow_extra_args(false);

  flags.Group("Network");
  flags.Text("--grpc-address", options.grpc_address, "HOST", "0.0.0.0 lets other machines in");
  flags.Number("--grpc-port", options.grpc_port, 0, 65535, "0 picks a free port");
  app.add_option_function<int>(
         "--health-port", [&](int port) { options.health_port = port; },
         "A plain-text port that serves gRPC health alone")
      ->type_name("N")
      ->check(CLI::Range(0, 65535).description(""));
  flags.Text("--metrics-address", options.metrics_address, "HOST", "Where /metrics is served");
  flags.Number("--metrics-port", options.metrics_port, 0, 65535, "0 picks a free port");
  flags.Switch("--allow-metrics", options.serves_metrics, "=false turns /metrics off");
  flags.Switch("--allow-compression", options.accepts_compression,
               "Accept compressed requests, which can inflate past any limit");
  flags.Time("--max-connection-age-secs", options.calls.connection_age, 0,
             "Make clients reconnect, so that new replicas get traffic; 0 for never");

  flags.Group("Security");
  flags.Text("--grpc-server-cert", options.tls.certificate, "FILE", "Serve TLS with this chain");
  flags.Text("--grpc-server-key", options.tls.key, "FILE", "The certificate's key");
  flags.Text("--grpc-root-cert", options.tls.client_authorities, "FILE",
             "Admit only clients whose certificate these authorities signed");
  flags.Switch("--grpc-use-ssl", switches.tls, "Refuse to start without TLS");
  flags.Switch("--grpc-use-ssl-mutual", switches.mutual, "Refuse to start without mutual TLS");
  flags.Text("--token-file", options.token_file, "FILE", "Admit only these bearer tokens");

  flags.Group("Limits");
  flags.Number("--threads", options.threads, 1, 4096, "Threads that run models");
  flags.Number("--grpc-threads", options.grpc_threads, 1, 4096, "Threads that serve connections")
      ->default_str("threads/2");
  flags.Size("--memory-limit", options.memory_limit, "For the whole server");
  flags.Size("--max-request-bytes", options.calls.wire.tensor_bytes, "A request's inputs together");
  flags.Size("--max-output-bytes", options.run.output_limit, "A request's outputs together");
  flags.Size("--max-run-bytes", options.run.memory_limit, "All that one run holds at once");
  flags.Number("--max-tensors", options.calls.wire.tensors, 1, kLargestCount, "A request's inputs");
  flags.Number("--max-rank", options.calls.wire.rank, 0, kMaxRank, "An input's dimensions");
  flags.Number("--max-queue-requests", options.queue.requests, 1, kLargestCount,
               "Waiting for one model");
  flags.Size("--max-queue-bytes", options.queue.bytes, "Waiting for one model");
  flags.Number("--max-stream-requests", options.calls.stream_requests, 1, kLargestCount,
               "Pending on one stream, before it is no longer read");
  flags.Size("--max-stream-bytes", options.calls.stream_bytes,
             "Pending on one stream, before it is no longer read");

  flags.Group("Stopping and logs");
  flags.Time("--drain-delay-secs", options.drain_delay, 0,
             "After SIGTERM, report not ready but keep serving for this long");
  flags.Time("--exit-timeout-secs", options.exit_timeout, 0,
             "Then finish accepted work within this");
  flags.Choice("--log-level", options.log_level, {"debug", "info", "warning", "error"}, "");
  flags.Choice("--log-format", options.log_format, {"text", "json"}, "");
  flags.Switch("--log-requests", options.calls.log_requests, "Log a line for each request");
}

// CLI11's own envname skips a value that is empty or, in later versions, invalid.
void ReadEnvironment(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->count() > 0 || option == app.get_help_ptr() || option == app.get_version_ptr()) {
      continue;
    }
    const std::string name = "TENON_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                            option->get_lnames()[0], {{"-", "_"}}));
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) continue;
    try {
      if (*value == '\0') throw CLI::ValidationError("it is empty");
      option->add_result(value)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  }
}

void CheckTogether(const ServerOptions& options, const TlsSwitches& switches) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw CLI::ValidationError(message);
  };
  const TlsFiles& tls = options.tls;
  require(!options.repository.paths.empty(), "give a model file or a folder of models");
  require(options.repository.start_up_models.empty() ||
              options.repository.mode == ControlMode::kExplicit,
          "--load-model needs --model-control-mode=explicit");
  const bool wants_tls = switches.tls || switches.mutual || !tls.certificate.empty() ||
                         !tls.key.empty() || !tls.client_authorities.empty();
  require(!wants_tls || (!tls.certificate.empty() && !tls.key.empty()),
          "TLS needs both --grpc-server-cert and --grpc-server-key");
  require(!switches.mutual || !tls.client_authorities.empty(), "mutual TLS needs --grpc-root-cert");
}

}  // namespace

std::variant<ServerOptions, int> ParseServerFlags(int argc, char** argv) {
  ServerOptions options = {.threads = UsableCores(), .memory_limit = UsableMemoryBytes()};
  TlsSwitches switches;
  CLI::App app("Serves ONNX and TFLite models over gRPC.", "tenon-server");
  app.footer(kFooter);
  app.get_formatter()->column_width(44);
  app.set_version_flag("--version",
                       absl::StrCat("tenon-server " TENON_VERSION " (", IsaName(ActiveIsa()), ")"));
  DeclareFlags(app, options, switches);
  try {
    app.parse(argc, argv);
    ReadEnvironment(app);
    CheckTogether(options, switches);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (options.grpc_threads == 0) options.grpc_threads = std::max(1, options.threads / 2);
  options.calls.wire.header_bytes = (64 << 10) + 256 * options.calls.wire.tensors;
  return options;
}

}  // namespace tenon
