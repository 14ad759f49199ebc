#pragma once

#include "absl/functional/function_ref.h"
#include "client/cli/files/sources.h"

namespace tenon::cli {

// The files of one run of the model.
struct Job {
  std::string file;  // The one that differs from job to job; empty for a lone job.
  std::string stem;  // What stands for it in the names of outputs.
  std::vector<Argument> inputs;
};

// Turns what the user gave into a model's inputs.
class InputLoader {
 public:
  // `options` must outlive the loader.
  static absl::StatusOr<InputLoader> Create(std::span<const BindingInfo> inputs,
                                            const InputOptions& options);

  // One, unless an input is a folder, or a model's only input is given several files.
  absl::StatusOr<std::vector<Job>> ListJobs() const;

  // In the model's order. Inputs with no file are made up; `probe`, which runs the model, then
  // finds values and sizes of open dimensions that it accepts.
  using Probe = absl::FunctionRef<absl::Status(const std::vector<OwnedTensor>&)>;
  absl::StatusOr<std::vector<OwnedTensor>> Load(const Job& job, Fill default_fill, Probe probe);

 private:
  InputLoader(std::span<const BindingInfo> inputs, const InputOptions& options)
      : bindings_(inputs.begin(), inputs.end()), options_(options) {}

  absl::Status MakeUp(const std::vector<size_t>& missing, Fill fill, Probe probe,
                      std::vector<OwnedTensor>& tensors);

  std::vector<BindingInfo> bindings_;  // With the shapes that the user gave.
  const InputOptions& options_;
  // Kept for the later jobs.
  std::vector<OwnedTensor> made_up_;
  std::vector<size_t> made_up_for_;
};

// Narrows `inputs` to the shapes in "[NAME=]1,3,224,224" arguments.
absl::Status ApplyShapes(const std::vector<std::string>& shapes, std::span<BindingInfo> inputs);

}  // namespace tenon::cli
