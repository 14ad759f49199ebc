#include "client/cli/bench/samples.h"
#include "client/cli/bench/subject.h"
#include "client/cli/console/console.h"
#include "runtime/base/isa.h"
#include "runtime/base/resources.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

class LocalSubject : public Subject {
 public:
  LocalSubject(const BenchOptions& options, std::unique_ptr<Target> model,
               std::vector<Sample> samples)
      : options_(options), model_(std::move(model)), samples_(std::move(samples)) {}

  std::string Describe() const override {
    return absl::StrCat(options_.models[0], " in this process: ",
                        Counted(options_.threads > 0 ? options_.threads : UsableCores(), "thread"),
                        ", ", IsaName(ActiveIsa()));
  }

  Measurement Measure(const Load& load, const Limit& limit) override {
    ProgressLine progress;
    Tally tally;
    const Seconds cpu_before = ProcessCpuTime();
    const Clock::time_point start = Clock::now();
    Seconds elapsed{0};
    for (int64_t done = 0; limit.Fraction(done, elapsed) < 1 && !Interrupted(); ++done) {
      if (progress.due())
        progress.Show(limit.Fraction(done, elapsed), DescribeProgress(tally, elapsed));
      RunOnce(samples_[done % samples_.size()], tally);
      elapsed = Clock::now() - start;
    }
    Measurement run = tally.ToMeasurement(elapsed, ProcessCpuTime() - cpu_before);
    run.load = load;
    return run;
  }

 private:
  void RunOnce(const Sample& sample, Tally& tally) {
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<NamedTensors> outputs = model_->Run(sample.inputs);
    const Clock::duration time = Clock::now() - start;
    if (!outputs.ok()) return tally.Fail(outputs.status());
    if (const auto fault = sample.FindFault(*outputs, options_.expect)) {
      return tally.Fail(kWrongAnswer, *fault);
    }
    tally.latency.Add(time);
  }

  const BenchOptions& options_;
  const std::unique_ptr<Target> model_;
  const std::vector<Sample> samples_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Subject>> OpenLocalSubject(const BenchOptions& options) {
  TENON_ASSIGN_OR_RETURN(auto model,
                         OpenLocalModel(options.models[0], options.threads, options.precision));
  TENON_ASSIGN_OR_RETURN(auto samples,
                         PrepareSamples(*model, options.inputs, options.expect, options.check));
  return std::make_unique<LocalSubject>(options, std::move(model), std::move(samples));
}

}  // namespace tenon::cli
