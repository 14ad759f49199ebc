#include <algorithm>
#include <deque>
#include <filesystem>

#include "absl/strings/match.h"
#include "client/cli/commands.h"
#include "client/cli/console/console.h"
#include "client/cli/files/inputs.h"
#include "client/cli/files/outputs.h"
#include "client/cli/files/quantize.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/files/write_file.h"
#include "client/cli/json.h"
#include "client/cli/result.h"
#include "client/cli/target.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

// The labels, if there is one for each class once any padding is gone.
std::vector<std::string> LabelsFor(std::vector<std::string> labels, int64_t classes) {
  if (labels.size() != classes) std::erase(labels, "");
  // ImageNet's list comes with and without a background class first.
  if (labels.size() == classes + 1 &&
      (absl::StrContains(labels[0], "background") || labels[0] == "dummy")) {
    labels.erase(labels.begin());
  }
  if (labels.size() != classes) labels.clear();
  return labels;
}

// Takes jobs from their files, through a target, to the screen and other files.
class JobRunner {
 public:
  JobRunner(const InferOptions& options, Target& target, InputLoader loader)
      : options_(options),
        target_(target),
        outputs_{"output", target.outputs()},
        loader_(std::move(loader)) {}

  absl::Status Run() {
    TENON_ASSIGN_OR_RETURN(const std::vector<Job> jobs, loader_.ListJobs());
    TENON_ASSIGN_OR_RETURN(destinations_, PlanOutputs(options_.outputs, outputs_));
    TENON_ASSIGN_OR_RETURN(goldens_, ParseArguments(options_.expect.files, outputs_));
    if (!options_.labels.empty()) {
      TENON_ASSIGN_OR_RETURN(labels_, ReadLabels(options_.labels));
    }
    TENON_RETURN_IF_ERROR(CheckFiles(jobs));
    if (!jobs[0].file.empty()) return RunMany(jobs);
    TENON_ASSIGN_OR_RETURN(const std::vector<OwnedTensor> inputs, Load(jobs[0]));
    return Finish(jobs[0], inputs, target_.Run(inputs));
  }

 private:
  std::vector<Argument> FilesOf(const Job& job, const std::vector<Argument>& arguments) const {
    return ForJob(arguments, job.stem, outputs_.bindings.size());
  }

  absl::Status CheckFiles(const std::vector<Job>& jobs) const {
    FileClaims claims;
    if (!options_.server) claims.WillRead(options_.model);
    if (!options_.labels.empty()) claims.WillRead(options_.labels);
    for (const Job& job : jobs) {
      for (const Argument& input : job.inputs) claims.WillRead(input.value);
      for (const Argument& golden : FilesOf(job, goldens_)) claims.WillRead(golden.value);
    }
    for (const auto& [tensor, path] : destinations_) {
      std::error_code ignored;  // The claim says so if the folder could not be made.
      if (absl::EndsWith(path, "/")) std::filesystem::create_directories(path, ignored);
      if (jobs.size() > 1 && FilesOf(jobs[0], {{tensor, path}})[0].value == path) {
        return UsageError(absl::StrCat("-o ", path, " would be written for each of ", jobs.size(),
                                       " inputs; name a folder/, or put {} in the file's name"));
      }
    }
    for (const Job& job : jobs) {
      for (const Argument& output : FilesOf(job, destinations_)) {
        TENON_RETURN_IF_ERROR(claims.WillWrite(output.value));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<OwnedTensor>> Load(const Job& job) {
    return loader_.Load(job, Fill::kZeros,
                        [&](const auto& inputs) { return target_.Run(inputs).status(); });
  }

  absl::Status RunMany(const std::vector<Job>& jobs) {
    ProgressLine progress;
    std::deque<absl::StatusOr<std::vector<OwnedTensor>>> loaded;  // From the job `done` on.
    int64_t failed = 0;
    for (size_t done = 0; done < jobs.size(); ++done) {
      progress.Show(static_cast<double>(done) / jobs.size(),
                    absl::StrCat(done, " of ", jobs.size(), "  ", jobs[done].file));
      while (loaded.size() < target_.window() && done + loaded.size() < jobs.size()) {
        if (loaded.emplace_back(Load(jobs[done + loaded.size()])).ok())
          target_.Submit(*loaded.back());
      }
      const Job& job = jobs[done];
      const absl::Status status =
          loaded[0].ok() ? Finish(job, *loaded[0], target_.Collect()) : loaded[0].status();
      loaded.pop_front();
      if (status.ok()) continue;
      ++failed;
      const absl::string_view cause = status.message();
      Note(absl::StartsWith(cause, job.file) ? "" : job.file + ": ", cause);
      if (options_.json && !absl::IsAborted(status)) {
        Print(ResultToJson({.input = job.file, .error = std::string(cause)}));
      }
    }
    return failed == 0 ? absl::OkStatus()
                       : Invalid(failed, " of ", Counted(jobs.size(), "input"), " failed");
  }

  // ABORTED means that the result was shown, but is not the one expected.
  absl::Status Finish(const Job& job, const std::vector<OwnedTensor>& inputs,
                      absl::StatusOr<NamedTensors> outputs) {
    Result result = {.input = job.file};
    TENON_ASSIGN_OR_RETURN(result.outputs, std::move(outputs));
    if (options_.dequantize) {
      for (auto& [name, tensor] : result.outputs) {
        TENON_ASSIGN_OR_RETURN(tensor, Within(Dequantize(tensor), "'", name, "'"));
      }
    }
    if (options_.profile) {
      TENON_ASSIGN_OR_RETURN(result.profile, target_.Profile(inputs));
    }
    TENON_RETURN_IF_ERROR(WriteOutputs(FilesOf(job, destinations_), result.outputs));
    TENON_RETURN_IF_ERROR(Rank(result));
    TENON_ASSIGN_OR_RETURN(const auto goldens, ReadGoldens(FilesOf(job, goldens_), outputs_,
                                                           result.outputs, options_.inputs.text));
    absl::Status verdict;
    result.comparisons.resize(goldens.size());
    for (size_t i = 0; i < goldens.size(); ++i) {
      if (!goldens[i]) continue;
      const auto& [name, tensor] = result.outputs[i];
      const auto& [matches, text] =
          result.comparisons[i].emplace(Compare(tensor, *goldens[i], options_.expect));
      if (!matches)
        verdict.Update(absl::AbortedError(absl::StrCat("'", name, "' is not as expected: ", text)));
    }
    const auto is_stdout = [](const Argument& file) { return file.value == "-"; };
    if (!options_.quiet && std::ranges::none_of(destinations_, is_stdout)) {
      Print(options_.json ? ResultToJson(result) : FormatResult(result));
    }
    return verdict;
  }

  absl::Status Rank(Result& result) const {
    constexpr int kDefaultTop = 5;
    if (options_.top == 0 && labels_.empty()) return absl::OkStatus();
    bool labels_fit = labels_.empty();
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      const OwnedTensor& scores = result.outputs[i].tensor;
      const auto labels =
          LabelsFor(labels_.empty() ? target_.Labels(i) : labels_, CountClasses(scores));
      labels_fit = labels_fit || !labels.empty();
      result.rankings.push_back(
          RankClasses(scores, options_.top > 0 ? options_.top : kDefaultTop, labels));
    }
    if (labels_fit || result.outputs.empty()) return absl::OkStatus();
    return Invalid(options_.labels, " has ", Counted(labels_.size(), "line"), ", but '",
                   result.outputs[0].name, "' has ", CountClasses(result.outputs[0].tensor),
                   " classes; it needs one label a line, and nothing else");
  }

  const InferOptions& options_;
  Target& target_;
  const Side outputs_;
  InputLoader loader_;
  std::vector<Argument> destinations_;
  std::vector<Argument> goldens_;
  std::vector<std::string> labels_;
};

}  // namespace

absl::Status Infer(const InferOptions& options) {
  std::unique_ptr<Target> target;
  if (options.server) {
    TENON_ASSIGN_OR_RETURN(target, OpenServedModel(options.model, *options.server));
  } else {
    TENON_ASSIGN_OR_RETURN(target,
                           OpenLocalModel(options.model, options.threads, options.precision));
  }
  TENON_ASSIGN_OR_RETURN(InputLoader loader, InputLoader::Create(target->inputs(), options.inputs));
  return JobRunner(options, *target, std::move(loader)).Run();
}

}  // namespace tenon::cli
