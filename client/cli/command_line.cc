// The one file that knows CLI11: every command's flags, help and exit status.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "client/cli/console/console.h"
#include "client/cli/console/suggest.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/help.h"
#include "proto/rpc.h"
#include "runtime/base/file.h"
#include "runtime/base/isa.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

enum ExitStatus : uint8_t { kSuccess = 0, kFailure = 1, kWrongUsage = 2 };

// Adds flags under one heading of a command's help.
class FlagGroup {
 public:
  FlagGroup(CLI::App& command, std::string heading)
      : command_(command), heading_(std::move(heading)) {}

  CLI::Option* Switch(const char* name, bool& value, const char* help) {
    return command_.add_flag(name, value, help)->option_text(" ")->group(heading_);
  }
  template <typename T>
  CLI::Option* Value(const char* name, const char* kind, T& value, const char* help) {
    return command_.add_option(name, value, help)->option_text(kind)->group(heading_);
  }
  // May be repeated, with one value each time.
  CLI::Option* List(const char* name, const char* kind, std::vector<std::string>& values,
                    const char* help) {
    return Value(name, kind, values, help)->allow_extra_args(false);
  }
  // `T` may be a std::optional.
  template <typename T>
  CLI::Option* Number(const char* name, const char* kind, T& value, double least, double most,
                      const char* help) {
    const auto check = [=](const std::string& text) {
      double number = 0;
      const bool fits = absl::SimpleAtod(text, &number) && number >= least && number <= most;
      return fits ? ""
                  : absl::StrFormat("'%s' is not a number from %.15g to %.15g", text, least, most);
    };
    return Value(name, kind, value, help)->check(check);
  }
  CLI::Option* Choice(const char* name, const std::vector<std::string>& choices, std::string& value,
                      const char* help) {
    return Value(name, absl::StrJoin(choices, "|").c_str(), value, help)
        ->check(CLI::IsMember(choices));
  }
  void AddPrecision(Precision& value) {
    const auto set = [&value](const std::string& name) { value = *ParsePrecision(name); };
    command_
        .add_option_function<std::string>("--precision", set,
                                          "Of a file's float32 products, on Arm (fp32)")
        ->option_text(absl::StrJoin(PrecisionNames(), "|"))
        ->check(CLI::IsMember(PrecisionNames()))
        ->group(heading_);
  }

 private:
  CLI::App& command_;
  const std::string heading_;
};

// Flags as typed, where their options' own types differ.
struct InputFlags {
  InputOptions options;
  bool zeros = false;
  bool random = false;
  std::string decimal;

  void Add(CLI::App& command) {
    FlagGroup files(command, "Inputs");
    files.List("-i,--input", "[NAME=]FILE", options.files,
               ".npy, .npz, text, .raw, an image, a folder, or -");
    files.List("--shape", "[NAME=]1,3,8,8", options.shapes, "Settles an input's open dimensions");
    files.Switch("--zeros", zeros, "Zeros for each input that has no file");
    files.Switch("--random", random, "Random values for them")->excludes("--zeros");
    files.Value("--seed", "N", options.seed, "Of the random values (0)");
    files.Switch("--quantize", options.quantize, "Files hold real values for quantised inputs");
    files.Choice("--input-format", {"text", "raw"}, options.format, "Whatever the files are named");
    FlagGroup text(command, "Text files (worked out where they are plain)");
    text.Number("--skip-lines", "N", options.text.skip_lines, 0, 1e9, "Lines before the data");
    text.Number("--skip-columns", "N", options.text.skip_columns, 0, 1e9,
                "Columns before the data");
    text.Choice("--decimal", {".", ","}, decimal, "The decimal mark");
    FlagGroup images(command, "Images");
    ImageOptions& image = options.image;
    images.Choice("--normalize", {"imagenet", "0..1", "-1..1", "0..255"}, image.normalize,
                  "How the model wants its pixels");
    images
        .Number("--mean", "R,G,B", image.mean, -1e6, 1e6,
                "Subtracted from pixels, after any --normalize")
        ->delimiter(',')
        ->allow_extra_args(false);
    images.Number("--std", "R,G,B", image.deviation, 1e-6, 1e6, "Divides them after that")
        ->delimiter(',')
        ->allow_extra_args(false);
    images.Switch("--crop", image.crop, "Cut to the middle instead of stretching");
    images.Switch("--bgr", image.bgr, "The model takes blue first");
    images.Choice("--layout", {"nchw", "nhwc"}, image.layout, "Where the shape allows both");
  }

  InputOptions Finish(const CLI::App& command) {
    if (zeros) options.fill = Fill::kZeros;
    if (random || (!zeros && command.count("--seed") > 0)) options.fill = Fill::kRandom;
    if (!decimal.empty()) options.text.decimal = decimal[0];
    return options;
  }
};

struct ServerFlags {
  ServerOptions options;
  std::string token_file;
  std::string timeout;
  std::string protocol;

  void Add(CLI::App& command, bool runs_models) {
    FlagGroup flags(command, "Server");
    ClientOptions& client = options.client;
    flags.Value("-s,--server", "HOST:PORT", client.address, "(127.0.0.1:8001)");
    flags.Value("--timeout", "TIME", timeout, "For each request, such as 250ms or 10s (none)");
    if (runs_models) {
      flags.Number("--model-version", "N", options.version, 1, 1e15, "(the latest)");
      flags.Choice("--protocol", {"tenon", "oip"}, protocol,
                   "oip is the Open Inference Protocol (tenon if served)");
    }
    flags.Switch("--tls", client.tls, "Connect with TLS; the next four imply it");
    flags.Value("--tls-ca", "FILE", client.ca_file, "Trust this authority instead of the system's");
    flags.Value("--tls-cert", "FILE", client.cert_file,
                "This client's certificate, for mutual TLS");
    flags.Value("--tls-key", "FILE", client.key_file, "Its key")->needs("--tls-cert");
    command.get_option("--tls-cert")->needs("--tls-key");
    flags.Value("--tls-server-name", "NAME", client.server_name,
                "The name in the server's certificate");
    flags.Value("--token-file", "FILE", token_file, "Holds a bearer token (or set TENON_TOKEN)");
    flags.Switch("--plaintext-token", client.allow_plaintext_token,
                 "Send it to another host without TLS");
  }

  absl::StatusOr<ServerOptions> Finish() {
    if (!protocol.empty())
      options.protocol = protocol == "oip" ? Protocol::kOpenInference : Protocol::kTenon;
    if (!timeout.empty()) {
      absl::Duration time;
      if (!absl::ParseDuration(timeout, &time) && !absl::ParseDuration(timeout + "s", &time))
        time = -absl::Seconds(1);
      if (time < absl::ZeroDuration() || time > absl::Hours(24)) {
        return UsageError("--timeout takes a time such as 250ms or 10s, up to 24h");
      }
      options.client.timeout = absl::ToChronoMicroseconds(time);
    }
    std::string& token = options.client.token;
    token = std::string(absl::NullSafeStringView(std::getenv("TENON_TOKEN")));
    if (!token_file.empty()) {
      TENON_ASSIGN_OR_RETURN(const Buffer file, Within(ReadFile(token_file), token_file));
      TENON_ASSIGN_OR_RETURN(token, Within(DecodeText(AsText(file)), token_file));
      absl::StripAsciiWhitespace(&token);
      if (token.empty() || absl::StrContains(token, '\n'))
        return Invalid(token_file, " must hold one token");
    }
    return options;
  }
};

void AddExpectFlags(CLI::App& command, ExpectOptions& options) {
  FlagGroup flags(command, "Checking");
  flags.List("--expect", "[NAME=]FILE", options.files, "Golden outputs; a mismatch is a failure");
  flags.Number("--rtol", "X", options.relative_tolerance, 0, 1e9,
               "Relative tolerance (1e-4; 0 for integers)");
  flags.Number("--atol", "X", options.absolute_tolerance, 0, 1e30,
               "Absolute tolerance (1e-5; 0 for integers)");
}

void AddReportFlags(CLI::App& command, ReportFiles& files) {
  FlagGroup flags(command, "Reports");
  flags.Value("--csv", "FILE", files.csv, "A row for each load");
  flags.Value("--html", "FILE", files.html, "One page, with latency against throughput");
}

// A shell expands `-i *.png` to one -i and many bare words, which keep their place in the order.
std::vector<std::string> GatherInputs(const CLI::App& command, const CLI::Option* words) {
  std::vector<std::string> files;
  std::map<const CLI::Option*, size_t> taken;
  for (const CLI::Option* option : command.parse_order()) {
    if (option == words || option == command.get_option("-i"))
      files.push_back(option->results()[taken[option]++]);
  }
  return files;
}

class CommandLine {
 public:
  explicit CommandLine(Isa isa) : app_(kAboutTenon, "tenon") {
    app_.set_version_flag("--version",
                          absl::StrCat("tenon ", TENON_VERSION, " (", IsaName(isa), ")"));
    app_.get_formatter()->column_width(32);
    app_.require_subcommand(0, 1);
    Add("run", kRunHelp, [this](CLI::App& command) { return DefineInfer(command, false); });
    Add("infer", kInferHelp, [this](CLI::App& command) { return DefineInfer(command, true); });
    Add("bench", kBenchHelp, [this](CLI::App& command) { return DefineBench(command); });
    Add("report", kReportHelp, [this](CLI::App& command) { return DefineReport(command); });
    Add("inspect", kInspectHelp, [this](CLI::App& command) { return DefineInspect(command); });
    Add("operators", kOperatorsHelp, [](CLI::App&) { return PrintOperators; });
    Add("models", kModelsHelp, [this](CLI::App& command) {
      command.add_flag("--json", json_, "Print JSON");
      return DefineServerCall(command, false, [this](auto& server, auto& name) {
        return PrintModels(server, name, json_);
      });
    });
    Add("health", kHealthHelp, [this](CLI::App& command) { return DefineHealth(command); });
    Add("load", kLoadHelp,
        [this](CLI::App& command) { return DefineServerCall(command, true, LoadModel); });
    Add("unload", kUnloadHelp,
        [this](CLI::App& command) { return DefineServerCall(command, true, UnloadModel); });
    app_.footer(kTenonExamples);
  }

  absl::Status Run(int argc, char** argv) {
    const std::string name = argc > 1 ? argv[1] : "-";
    if (const auto found = definers_.find(name); found != definers_.end()) {
      action_ = found->second(*app_.get_subcommand(name));
    } else if (!absl::StartsWith(name, "-")) {
      std::vector<std::string> names;
      for (const auto& [known, define] : definers_) names.push_back(known);
      return UsageError(UnknownName("command", name, names).message());
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) {
        return UsageError(
            absl::StrCat(error.what(), "\nsee tenon ", action_ ? name + " " : "", "--help"));
      }
      app_.exit(error);
      return absl::OkStatus();
    }
    if (action_) return action_();
    std::fputs(app_.help().c_str(), stderr);
    return UsageError("a command is needed");
  }

 private:
  using Action = std::function<absl::Status()>;

  // Only the command that was typed has its flags defined, which keeps the start quick.
  void Add(const char* name, const CommandHelp& help, std::function<Action(CLI::App&)> define) {
    app_.add_subcommand(name, help.summary)->footer(help.examples);
    definers_[name] = std::move(define);
  }

  Action DefineInfer(CLI::App& command, bool served) {
    command
        .add_option(served ? "MODEL" : "FILE", infer_.model,
                    served ? "The model's name" : "A .tflite or .onnx file")
        ->required()
        ->type_name("");
    const CLI::Option* words = command.add_option("INPUT", words_, "The same as -i")->type_name("");
    inputs_.Add(command);
    FlagGroup flags(command, "Outputs");
    flags.List("-o,--output", "[NAME=]FILE", infer_.outputs,
               ".npy, .npz, .json, .txt, .csv, .raw, a folder/, or -");
    flags.Number("--top", "K", infer_.top, 1, 1e9, "Show the K highest values with their classes");
    flags.Value("--labels", "FILE", infer_.labels, "Class names, one to a line");
    flags.Switch("--dequantize", infer_.dequantize, "Turn quantised outputs into real values");
    flags.Switch("--json", infer_.json, "Print JSON, a line for each input");
    flags.Switch("-q,--quiet", infer_.quiet, "Print no result");
    AddExpectFlags(command, infer_.expect);
    if (served) {
      server_.Add(command, true);
    } else {
      FlagGroup local(command, "Running");
      local.Number("--threads", "N", infer_.threads, 1, 1024, "(one for each core)");
      local.AddPrecision(infer_.precision);
      local.Switch("--profile", infer_.profile, "Time each operator, and name its kernel");
    }
    return [this, &command, words, served]() -> absl::Status {
      infer_.inputs = inputs_.Finish(command);
      infer_.inputs.files = GatherInputs(command, words);
      if (served) {
        TENON_ASSIGN_OR_RETURN(infer_.server, server_.Finish());
      }
      return Infer(infer_);
    };
  }

  Action DefineBench(CLI::App& command) {
    command
        .add_option("MODEL", bench_.models, "A file; or a served model, or several as NAME=WEIGHT")
        ->required()
        ->type_name("");
    FlagGroup length(command, "Length");
    length.Number("--duration", "SECONDS", bench_.duration, 1e-3, 1e8,
                  "Of each load (5; 3 in a sweep)");
    length.Number("--requests", "N", bench_.requests, 1, 1e15, "A count instead")
        ->excludes("--duration");
    length.Number("--warmup", "N", bench_.warmup, 0, 1e15, "Requests before measuring (10)");
    length.Number("--threads", "N", bench_.threads, 1, 1024,
                  "A file's (one for each core), or the generator's (1)");
    length.AddPrecision(bench_.precision);
    FlagGroup load(command, kLoadHeading);
    load.Value("-c,--concurrency", "N[,N...]", bench_.concurrency,
               "Requests kept in flight (1); or FIRST:LAST:STEP");
    load.Value("-r,--rate", "R[,R...]", bench_.rate, "Requests started a second, come what may")
        ->excludes("-c");
    load.Switch("--poisson", bench_.poisson, "At random times instead of evenly")->excludes("-c");
    load.Value("--slo", "p99=20ms", bench_.slo, "Find the highest rate that meets this");
    load.Switch("--stream", bench_.stream, "One stream for each connection, instead of calls");
    load.Switch("--npy", bench_.npy, "Send and receive .npy instead of raw tensors");
    load.Number("--connections", "N", bench_.connections, 1, 1000,
                "(4, or the concurrency if that is less)");
    server_.Add(command, true);
    inputs_.Add(command);
    AddExpectFlags(command, bench_.expect);
    FlagGroup(command, "Checking")
        .Switch("--check", bench_.check, "Compare each answer with that of its request run alone");
    AddReportFlags(command, bench_.files);
    FlagGroup reports(command, "Reports");
    reports.Switch("--json", bench_.json, "Print JSON, which `tenon report` can read");
    reports.Value("--label", "TEXT", bench_.label, "Names this run in reports");
    return [this, &command]() -> absl::Status {
      bench_.inputs = inputs_.Finish(command);
      const std::string& model = bench_.models[0];
      const bool names_file = absl::EndsWithIgnoreCase(model, ".onnx") ||
                              absl::EndsWithIgnoreCase(model, ".tflite") ||
                              absl::StrContains(model, '/');
      if (bench_.poisson && bench_.rate.empty() && bench_.slo.empty())
        return UsageError("--poisson needs --rate or --slo");
      if (!names_file || command.count("--server") > 0) {
        if (command.count("--precision") > 0) {
          return UsageError("--precision is for a file; a server chooses its models' own");
        }
        TENON_ASSIGN_OR_RETURN(bench_.server, server_.Finish());
        return Bench(bench_);
      }
      for (const CLI::Option* option : command.parse_order()) {
        if (option->get_group() == kLoadHeading || option->get_group() == "Server") {
          return UsageError(
              absl::StrCat(option->get_name(), " is for a model on a server, not a file"));
        }
      }
      return bench_.models.size() == 1 ? Bench(bench_)
                                       : UsageError("only one file is timed at once");
    };
  }

  Action DefineReport(CLI::App& command) {
    command.add_option("FILE", words_, "What `tenon bench --json` printed")
        ->required()
        ->type_name("");
    AddReportFlags(command, bench_.files);
    return [this] { return CombineReports(words_, bench_.files); };
  }

  Action DefineInspect(CLI::App& command) {
    command.add_option("FILE", inspect_.model, "A .tflite or .onnx file")
        ->required()
        ->type_name("");
    FlagGroup flags(command, "Options");
    flags.List("--shape", "[NAME=]1,3,8,8", inspect_.shapes,
               "Count the work and memory for this input shape");
    flags.Switch("--json", inspect_.json, "Print JSON");
    const CLI::Option* dot =
        flags
            .List("--dot", "[FILE]", words_,
                  "Write the optimised graph for Graphviz (to standard output)")
            ->expected(0, 1);
    return [this, dot] {
      if (dot->count() > 0) inspect_.dot = words_.empty() || words_[0].empty() ? "-" : words_[0];
      return Inspect(inspect_);
    };
  }

  Action DefineHealth(CLI::App& command) {
    server_.Add(command, false);
    return [this]() -> absl::Status {
      TENON_ASSIGN_OR_RETURN(const ServerOptions server, server_.Finish());
      return CheckHealth(server.client);
    };
  }

  Action DefineServerCall(
      CLI::App& command, bool needs_name,
      const std::function<absl::Status(const ClientOptions&, const std::string&)>& call) {
    command.add_option("MODEL", infer_.model, "The model's name")
        ->required(needs_name)
        ->type_name("");
    server_.Add(command, false);
    return [this, call]() -> absl::Status {
      TENON_ASSIGN_OR_RETURN(const ServerOptions server, server_.Finish());
      return call(server.client, infer_.model);
    };
  }

  static constexpr char kLoadHeading[] = "Load on a server";

  CLI::App app_;
  std::map<std::string, std::function<Action(CLI::App&)>> definers_;
  Action action_;

  InputFlags inputs_;
  ServerFlags server_;
  InferOptions infer_;
  BenchOptions bench_;
  InspectOptions inspect_;
  std::vector<std::string> words_;
  bool json_ = false;
};

}  // namespace

int RunCommandLine(int argc, char** argv) {
  SkipDeadlockDetection();
  const absl::StatusOr<Isa> isa = IsaFromEnvironment();
  absl::Status status =
      isa.ok() ? CommandLine(*isa).Run(argc, argv) : UsageError(isa.status().message());
  if (std::ferror(stdout) != 0)
    status.Update(absl::DataLossError("cannot write to standard output"));
  if (status.ok()) return kSuccess;
  Note(status.message());
  return IsUsageError(status) ? kWrongUsage : kFailure;
}

}  // namespace tenon::cli
