#include <algorithm>
#include <future>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/bench/lane.h"
#include "client/cli/bench/subject.h"
#include "client/cli/console/console.h"
#include "runtime/base/resources.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

// "NAME" or "NAME=WEIGHT".
absl::StatusOr<ModelTraffic> ParseMixEntry(const std::string& text) {
  const size_t mark = text.rfind('=');
  double weight = 0;
  if (mark == std::string::npos || !absl::SimpleAtod(text.substr(mark + 1), &weight)) {
    return ModelTraffic{.name = text};
  }
  if (weight > 0 && weight <= 1e9) return ModelTraffic{text.substr(0, mark), weight};
  return UsageError(absl::StrCat("the weight in ", text, " must be a positive number"));
}

// In a mix, an argument that starts with "MODEL:" is for that model alone.
std::vector<std::string> ArgumentsFor(const std::string& name, const std::vector<ModelTraffic>& mix,
                                      const std::vector<std::string>& arguments) {
  if (mix.size() == 1) return arguments;
  std::vector<std::string> own;
  for (absl::string_view argument : arguments) {
    const auto is_addressed = [&](const auto& model) {
      return absl::StartsWith(argument, model.name + ":");
    };
    if (absl::ConsumePrefix(&argument, name + ":") || std::ranges::none_of(mix, is_addressed)) {
      own.emplace_back(argument);
    }
  }
  return own;
}

// Whether the figures are the server's, or partly this process's own.
void JudgeGenerator(const LaneCounts& counts, double busy_share, Measurement& run) {
  const auto warn = [&](const std::string& cause) {
    run.generator_kept_up = false;
    run.warnings.push_back(absl::StrCat("the load generator could not keep up: ", cause,
                                        "; give it idle cores, and more --threads"));
  };
  // Lateness matters once it is beyond a scheduler's jitter and a real part of the latency.
  for (const auto& [percent, statistic, jitter_ms] :
       {std::tuple(90, kP90, 2), std::tuple(99, kP99, 20)}) {
    const double late_ms =
        counts.lateness.count() > 0 ? Milliseconds(counts.lateness.Percentile(percent)).count() : 0;
    if (run.generator_kept_up && late_ms > jitter_ms && late_ms > run.latency_ms[statistic] / 10) {
      warn(absl::StrCat(100 - percent, "% of the requests left ", FormatNumber(late_ms),
                        " ms late or more"));
    }
  }
  if (run.generator_kept_up && busy_share > 0.9 && run.seconds > 0.2) {
    warn(absl::StrFormat("it was busy for %.0f%% of the time", 100 * std::min(busy_share, 1.0)));
  }
  if (counts.reached_most_in_flight) {
    run.warnings.push_back(absl::StrCat(kMostInFlight,
                                        " requests were in flight, so later ones left late; ",
                                        "their latency counts from when they were due"));
  }
  if (counts.abandoned > 0) {
    run.warnings.push_back(absl::StrCat("not counted: ", Counted(counts.abandoned, "request"),
                                        " in flight at the interruption"));
  }
}

class ServerSubject : public Subject {
 public:
  explicit ServerSubject(const BenchOptions& options) : options_(options) {}

  absl::Status Open(int peak_concurrency) {
    const ServerOptions& server = *options_.server;
    traffic_ = {.dialect = {.stream = options_.stream,
                            .npy = options_.npy,
                            .keeps_outputs = options_.check || !options_.expect.files.empty()},
                .tolerances = options_.expect,
                .timeout = server.client.timeout,
                .poisson = options_.poisson,
                .seed = options_.inputs.seed};
    for (const std::string& entry : options_.models) {
      TENON_ASSIGN_OR_RETURN(ModelTraffic model, ParseMixEntry(entry));
      if (std::ranges::count(traffic_.models, model.name, &ModelTraffic::name) > 0) {
        return UsageError(absl::StrCat("the model ", model.name, " is named twice"));
      }
      traffic_.models.push_back(std::move(model));
    }
    for (ModelTraffic& model : traffic_.models) {
      const absl::Status status = Prepare(model);
      TENON_RETURN_IF_ERROR(traffic_.models.size() > 1 ? Within(status, model.name) : status);
    }
    const int wanted = options_.connections > 0
                           ? options_.connections
                           : std::min(std::max(4, options_.threads), peak_concurrency);
    while (connections_.size() < wanted) {
      TENON_ASSIGN_OR_RETURN(connections_.emplace_back(), Connection::Open(server.client));
      connections_.back()->Dial();
    }
    return absl::OkStatus();
  }

  std::string Describe() const override {
    const Dialect& dialect = traffic_.dialect;
    return absl::StrCat(
        absl::StrJoin(options_.models, " "), " on ", options_.server->client.address, ": ",
        dialect.protocol == Protocol::kTenon ? "tenon.v1" : "Open Inference Protocol",
        dialect.stream ? " streams" : " calls", dialect.npy ? " of .npy" : "", ", ",
        Counted(connections_.size(), "connection"), traffic_.poisson ? ", Poisson arrivals" : "",
        dialect.keeps_outputs ? ", answers checked" : "");
  }

  Measurement Measure(const Load& load, const Limit& limit) override {
    int lanes = std::clamp<int>(options_.threads, 1, connections_.size());
    if (load.concurrency > 0) lanes = std::min(lanes, load.concurrency);
    const ServerTimes totals_before = ServerTotals();
    const Seconds cpu_before = ProcessCpuTime();
    const Clock::time_point start = Clock::now();
    LaneCounts counts = RunLanes({.load = load, .limit = limit, .lanes = lanes, .start = start});
    const Seconds cpu_time = ProcessCpuTime() - cpu_before;

    Seconds time = counts.end - start;
    if (load.rate > 0 && !limit.requests && !Interrupted()) time = std::max(time, limit.duration);
    Measurement run = counts.Total().ToMeasurement(time, cpu_time);
    run.load = load;
    for (size_t i = 0; counts.by_model.size() > 1 && i < counts.by_model.size(); ++i) {
      run.by_model[traffic_.models[i].name] = counts.by_model[i].ToFigures(time);
    }
    counts.server.Add(ServerTotals());
    counts.server.Add(totals_before, -1);
    // Totals run backward over a restart.
    const auto [requests, queue, compute] = counts.server;
    if (requests > 0 && queue.count() >= 0 && compute.count() >= 0) {
      run.server = ServerShare{Milliseconds(queue).count() / requests,
                               Milliseconds(compute).count() / requests};
    }
    JudgeGenerator(counts, cpu_time / time / std::min(lanes, UsableCores()), run);
    return run;
  }

 private:
  absl::Status Prepare(ModelTraffic& traffic) {
    // The timeout is for the load; a first run may well be slower.
    ServerOptions server = *options_.server;
    if (server.client.timeout.count() > 0) server.client.timeout += std::chrono::seconds(10);
    TENON_ASSIGN_OR_RETURN(models_.emplace_back(), OpenServedModel(traffic.name, server));
    ServedModel& model = *models_.back();
    traffic_.dialect.protocol = model.protocol();

    InputOptions inputs = options_.inputs;
    ExpectOptions expect = options_.expect;
    for (std::vector<std::string>* arguments : {&inputs.files, &inputs.shapes, &expect.files}) {
      *arguments = ArgumentsFor(traffic.name, traffic_.models, *arguments);
    }
    TENON_ASSIGN_OR_RETURN(traffic.samples, PrepareSamples(model, inputs, expect, options_.check));
    for (const Sample& sample : traffic.samples) {
      const Request request = {.model = traffic.name,
                               .inputs = model.NameInputs(sample.inputs),
                               .version = server.version};
      TENON_ASSIGN_OR_RETURN(traffic.requests.emplace_back(),
                             traffic_.dialect.Encode(request, traffic_.timeout));
    }
    return absl::OkStatus();
  }

  ServerTimes ServerTotals() {
    ServerTimes totals;
    for (const auto& model : models_) totals.Add(model->Totals());
    return totals;
  }

  LaneCounts RunLanes(LanePlan plan) const {
    std::deque<Lane> lanes;
    std::vector<std::future<void>> runs;
    for (; plan.lane < plan.lanes; ++plan.lane) {
      const size_t first = connections_.size() * plan.lane / plan.lanes;
      const size_t end = connections_.size() * (plan.lane + 1) / plan.lanes;
      Lane& lane =
          lanes.emplace_back(traffic_, std::span(connections_).subspan(first, end - first), plan);
      runs.push_back(std::async(std::launch::async, &Lane::Run, &lane));
    }
    const auto gather = [&] {
      LaneCounts counts;
      for (const Lane& lane : lanes) counts.Merge(lane.counts());
      return counts;
    };
    ProgressLine progress;
    for (const std::future<void>& run : runs) {
      while (run.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
        if (!progress.due()) continue;
        const Tally total = gather().Total();
        const Seconds elapsed = Clock::now() - plan.start;
        progress.Show(plan.limit.Fraction(total.requests(), elapsed),
                      DescribeProgress(total, elapsed));
      }
    }
    return gather();
  }

  const BenchOptions& options_;
  Traffic traffic_;
  std::vector<std::unique_ptr<ServedModel>> models_;
  std::vector<std::shared_ptr<const Connection>> connections_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Subject>> OpenServerSubject(const BenchOptions& options,
                                                           int peak_concurrency) {
  auto subject = std::make_unique<ServerSubject>(options);
  TENON_RETURN_IF_ERROR(subject->Open(peak_concurrency));
  return subject;
}

}  // namespace tenon::cli
