#include "client/cli/files/inputs.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "client/cli/console/console.h"
#include "client/cli/files/generate.h"
#include "client/cli/files/read_input.h"
#include "client/cli/files/shapes.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

// In order of name, without hidden files and folders. A path that is no folder lists itself.
absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> files;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (!absl::StartsWith(entry->path().filename().string(), ".") &&
        !entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
  }
  if (error) return Invalid(path, ": cannot list the folder: ", error.message());
  if (files.empty()) return Invalid(path, ": the folder holds no files");
  std::ranges::sort(files);
  return files;
}

std::string StemOf(const std::string& path) { return std::filesystem::path(path).stem(); }

// cat.jpg and cat.png keep their endings, so that their outputs stay apart.
void NameJobs(std::vector<Job>& jobs) {
  std::map<std::string, int> uses;
  for (const Job& job : jobs) ++uses[StemOf(job.file)];
  for (Job& job : jobs) {
    job.stem = StemOf(job.file);
    if (uses[job.stem] > 1) job.stem = std::filesystem::path(job.file).filename();
  }
}

// Gives each job the file of `folder` that has the stem of its first.
absl::Status PairWithFolder(size_t position, const std::vector<std::string>& files,
                            std::vector<Job>& jobs) {
  const std::string folder = jobs[0].inputs[position].value;
  std::map<std::string, std::string> by_stem;
  for (const std::string& file : files) by_stem[StemOf(file)] = file;
  if (files.size() != jobs.size() || by_stem.size() != jobs.size()) {
    return Invalid(folder, " must hold one file for each of the ", jobs.size(),
                   " in the first folder");
  }
  for (Job& job : jobs) {
    const auto found = by_stem.find(StemOf(job.file));
    if (found == by_stem.end()) return Invalid(folder, " has no file to go with ", job.file);
    job.inputs[position].value = found->second;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyShapes(const std::vector<std::string>& shapes, std::span<BindingInfo> inputs) {
  TENON_ASSIGN_OR_RETURN(const auto arguments, ParseArguments(shapes, {"input", inputs}));
  // Those with a name first; each of the others goes to the next input that is still open.
  for (const bool named : {true, false}) {
    for (const auto& [tensor, text] : arguments) {
      if (tensor.has_value() != named) continue;
      auto input = std::ranges::find_if(inputs, [](auto& each) { return each.info.is_dynamic(); });
      if (named || inputs.size() == 1) input = inputs.begin() + tensor.value_or(0);
      if (input == inputs.end())
        return Invalid("--shape ", text, ": no input has an open shape left");
      TENON_ASSIGN_OR_RETURN(const TensorShape shape, Within(ParseShape(text), "--shape"));
      TENON_RETURN_IF_ERROR(Within(input->CheckAccepts({shape, input->info.type}), "--shape"));
      input->info.shape = shape;
      input->has_rank = true;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<InputLoader> InputLoader::Create(std::span<const BindingInfo> inputs,
                                                const InputOptions& options) {
  InputLoader loader(inputs, options);
  TENON_RETURN_IF_ERROR(ApplyShapes(options.shapes, loader.bindings_));
  const auto is_quantised = [](const BindingInfo& each) {
    return each.info.quantization != nullptr;
  };
  if (options.quantize && std::ranges::none_of(inputs, is_quantised)) {
    Note("--quantize has no effect: no input of this model is quantised");
  }
  return loader;
}

absl::StatusOr<std::vector<Job>> InputLoader::ListJobs() const {
  TENON_ASSIGN_OR_RETURN(const auto arguments,
                         ParseArguments(options_.files, {"input", bindings_}));
  const bool each_is_a_job = bindings_.size() == 1 && arguments.size() > 1;
  std::vector<Job> jobs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    TENON_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(arguments[i].value));
    if (each_is_a_job) {
      for (const std::string& file : files) jobs.push_back({.file = file, .inputs = {{0, file}}});
    } else if (files[0] == arguments[i].value) {
      continue;  // Every job reads it.
    } else if (jobs.empty()) {
      for (const std::string& file : files) {
        jobs.emplace_back(Job{.file = file, .inputs = arguments}).inputs[i].value = file;
      }
    } else {
      TENON_RETURN_IF_ERROR(PairWithFolder(i, files, jobs));
    }
  }
  if (jobs.empty()) {
    const bool is_named = !arguments.empty() && arguments[0].value != "-";
    return std::vector<Job>{
        {.stem = is_named ? StemOf(arguments[0].value) : "output", .inputs = arguments}};
  }
  NameJobs(jobs);
  return jobs;
}

absl::StatusOr<std::vector<OwnedTensor>> InputLoader::Load(const Job& job, Fill default_fill,
                                                           Probe probe) {
  TENON_ASSIGN_OR_RETURN(const auto sources,
                         OpenSources(job.inputs, {"input", bindings_}, options_.format));
  std::vector<OwnedTensor> tensors(bindings_.size());
  std::vector<size_t> missing;
  for (size_t i = 0; i < bindings_.size(); ++i) {
    if (sources[i]) {
      TENON_ASSIGN_OR_RETURN(
          tensors[i], Within(ReadInput(*sources[i], bindings_[i], options_), sources[i]->name,
                             ", as '", bindings_[i].name, "'"));
    } else if (job.inputs.empty() || options_.fill) {
      missing.push_back(i);
    } else {
      return Invalid("no file is given for the input '", bindings_[i].name, "', ",
                     bindings_[i].info.ToString(), "; give one, or add --zeros or --random");
    }
  }
  if (!missing.empty()) {
    TENON_RETURN_IF_ERROR(MakeUp(missing, options_.fill.value_or(default_fill), probe, tensors));
  }
  return tensors;
}

absl::Status InputLoader::MakeUp(const std::vector<size_t>& missing, Fill fill, Probe probe,
                                 std::vector<OwnedTensor>& tensors) {
  if (missing == made_up_for_) {
    for (const size_t i : missing) tensors[i] = made_up_[i];
    return absl::OkStatus();
  }
  std::vector<TensorInfo> declared;
  for (const size_t i : missing) declared.push_back(bindings_[i].info);
  absl::Status first_refusal;
  for (const Recipe& recipe : RecipesFor(declared, fill, options_.seed)) {
    TENON_ASSIGN_OR_RETURN(const std::vector<OwnedTensor> made, Generate(declared, recipe));
    for (size_t i = 0; i < missing.size(); ++i) tensors[missing[i]] = made[i];
    const absl::Status answer = probe(tensors);
    first_refusal.Update(answer);
    if (absl::IsInvalidArgument(answer) || absl::IsOutOfRange(answer) || absl::IsInternal(answer)) {
      continue;
    }
    for (const size_t i : missing) {
      Note("no file for '", bindings_[i].name, "': using ", recipe.ToString(), ", ",
           tensors[i].info().ToString());
    }
    TENON_RETURN_IF_ERROR(answer);
    made_up_ = tensors;
    made_up_for_ = missing;
    return absl::OkStatus();
  }
  return {
      first_refusal.code(),
      absl::StrCat("the model refuses made-up inputs; give it real ones with -i, or sizes with ",
                   "--shape\n", first_refusal.message())};
}

}  // namespace tenon::cli
