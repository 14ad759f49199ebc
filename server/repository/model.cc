#include "server/repository/model.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "runtime/base/status.h"
#include "server/base/log.h"
#include "server/base/text.h"

namespace tenon {
namespace {

constexpr Seconds kLongestWarmUp(10);

// Not a pipe or a device, which could be read for ever.
bool IsPlainFile(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

absl::StatusOr<std::string> NetworkPath(const ModelFiles& files, int64_t version,
                                        const inference::ModelConfig& config) {
  if (files.is_loose) {
    if (!IsPlainFile(files.path)) return absl::NotFoundError("it is not a file that can be read");
    return files.path;
  }
  const auto folder = std::filesystem::path(files.path) / absl::StrCat(version);
  const std::string& named = config.default_model_filename();
  if (!named.empty()) {
    if (!IsPlainFile(folder / named)) return absl::NotFoundError("there is no file " + named);
    return folder / named;
  }
  // Triton also takes a folder model.onnx/, which holds the model and its weights.
  for (const char* file : {"model.onnx", "model.tflite", "model.onnx/model.onnx"}) {
    if (IsPlainFile(folder / file)) return folder / file;
  }
  return absl::NotFoundError("there is no model.onnx or model.tflite");
}

absl::StatusOr<std::vector<std::string>> ReadLabels(const std::filesystem::path& path) {
  const std::string name = path.filename();
  if (!IsPlainFile(path)) return absl::NotFoundError("there is no labels file " + name);
  TENON_ASSIGN_OR_RETURN(std::vector<std::string> labels, Within(ReadLines(path), name));
  for (std::string& label : labels) label = ValidUtf8(label);
  return labels;
}

absl::Status AddLabels(const ModelFiles& files, Model& model) {
  model.labels.resize(model.network->outputs().size());
  const std::filesystem::path path = files.path;
  const std::string beside = LabelsBeside(path);
  if (files.is_loose && IsPlainFile(beside) && !model.labels.empty()) {
    TENON_ASSIGN_OR_RETURN(model.labels.front(), ReadLabels(beside));
  }
  for (const inference::ModelOutput& output : model.config.output()) {
    if (output.label_filename().empty()) continue;
    const BindingId id = FindBinding(model.signature.outputs, output.name())->id;
    TENON_ASSIGN_OR_RETURN(model.labels[id], ReadLabels(path / output.label_filename()));
  }
  return absl::OkStatus();
}

// One run on zeros makes the first plan and brings the weights into memory.
absl::Status RunOnZeros(const Model& model, const LoadOptions& options) {
  std::vector<OwnedTensor> zeros;
  InputTensors inputs;
  for (const BindingInfo& input : model.signature.inputs) {
    TensorInfo info = input.info;
    if (const auto& reshape = model.signature.input_reshapes[input.id]) info.shape = reshape->to;
    std::ranges::replace(info.shape, kDynamic, 1);
    TENON_ASSIGN_OR_RETURN(zeros.emplace_back(),
                           OwnedTensor::Allocate(std::move(info), options.runtime.budget));
    std::ranges::fill(zeros.back().mutable_bytes(), std::byte{0});
    inputs.push_back({.id = input.id, .tensor = zeros.back()});
  }
  OutputTensors outputs = MakeOutputTensors(model.signature.outputs);
  RunOptions run = options.run_limits;
  run.deadline = FromNow(kLongestWarmUp);
  return model.network->Run(inputs, outputs, run);
}

// Zeros, or dimensions of 1, need not be valid for a model, so most failures prove nothing.
absl::Status WarmUp(const Model& model, const LoadOptions& options) {
  const absl::Status status = Within(RunOnZeros(model, options), "its first run failed");
  if (absl::IsUnimplemented(status) || absl::IsInternal(status) || absl::IsCancelled(status)) {
    return status;
  }
  if (!status.ok()) {
    Log(absl::IsResourceExhausted(status) ? LogLevel::kWarning : LogLevel::kDebug, "model '",
        model.name, "' is not warm: ", status.message());
  }
  return absl::OkStatus();
}

Precision PrecisionOf(const Model& model, const Precisions& flags) {
  if (flags.contains(model.name)) return flags.at(model.name);
  const Precision usual = flags.contains("") ? flags.at("") : Precision::kFloat32;
  return ConfiguredPrecision(model.config).value_or(usual);
}

void LogPrecision(const std::string& name, Precision precision) {
  if (!IsAvailable(precision)) {
    Log(LogLevel::kWarning, "model '", name, "': ", DescribeUnavailable(precision));
  } else if (precision != Precision::kFloat32) {
    Log(LogLevel::kInfo, "model '", name, "' multiplies in ", PrecisionName(precision));
  }
}

QueueLimits LimitsOf(const Model& model, QueueLimits limits) {
  const size_t size = model.config.dynamic_batching().default_queue_policy().max_queue_size();
  if (size > 0) limits.requests = std::min(limits.requests, size);
  if (model.signature.max_batch_size > 0) limits.merged_rows = model.signature.max_batch_size;
  if (!model.network->has_independent_rows()) limits.merged_rows = 0;
  return limits;
}

}  // namespace

absl::StatusOr<ParsedConfig> ReadConfig(const std::string& name, const ModelFiles& files) {
  const auto path = std::filesystem::path(files.path) / "config.pbtxt";
  std::error_code ignored;
  if (files.is_loose || !std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) {
    return ParsedConfig();
  }
  if (!IsPlainFile(path)) return absl::NotFoundError("config.pbtxt is not a file that can be read");
  TENON_ASSIGN_OR_RETURN(const std::string text, Within(ReadText(path), "config.pbtxt"));
  return Within(ParseConfig(text, name), "config.pbtxt");
}

absl::StatusOr<ModelHandle> LoadModel(const std::string& name, int64_t version,
                                      const ModelFiles& files, const inference::ModelConfig& config,
                                      std::shared_ptr<ModelStats> stats,
                                      const LoadOptions& options) {
  const Clock::time_point start = Clock::now();
  Model model = {.name = name,
                 .version = version,
                 .fingerprint = files.versions.at(version),
                 .config = config,
                 .stats = stats ? std::move(stats) : std::make_shared<ModelStats>()};
  TENON_ASSIGN_OR_RETURN(const std::string path, NetworkPath(files, version, config));
  RuntimeOptions runtime = options.runtime;
  runtime.precision = PrecisionOf(model, options.precisions);
  TENON_ASSIGN_OR_RETURN(model.network, Network::Load(path, runtime));
  LogPrecision(name, runtime.precision);
  TENON_ASSIGN_OR_RETURN(
      model.signature,
      Within(Signature::Create(model.network->inputs(), model.network->outputs(), config),
             "config.pbtxt"));
  TENON_RETURN_IF_ERROR(AddLabels(files, model));
  TENON_RETURN_IF_ERROR(WarmUp(model, options));
  model.queues = std::make_unique<ModelQueues>(*model.network, *model.stats,
                                               LimitsOf(model, options.queue_limits),
                                               options.runtime.pool->workers());
  model.load_time = Clock::now() - start;
  return std::make_shared<const Model>(std::move(model));
}

}  // namespace tenon
