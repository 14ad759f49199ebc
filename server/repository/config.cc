#include "server/repository/config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

constexpr char kPrecisionKey[] = "precision";

class ConfigRemarks : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int, const std::string& text) override { NoteError(line, text); }
  void AddWarning(int, int, const std::string& text) override { NoteUnknownKey(text); }
#else
  void RecordError(int line, int, absl::string_view text) override { NoteError(line, text); }
  void RecordWarning(int, int, absl::string_view text) override { NoteUnknownKey(text); }
#endif

  absl::Status error;
  std::set<std::string> unknown_keys;

 private:
  void NoteError(int line, absl::string_view text) {
    error.Update(Invalid("line ", line + 1, ": ", text));
  }
  // The text is: Message type "T" has no field named "key".
  void NoteUnknownKey(absl::string_view text) {
    const std::vector<std::string> parts = absl::StrSplit(text, '"');
    if (parts.size() > 3) unknown_keys.insert(parts[3]);
  }
};

// The same text in a form that older protobufs can skip an unknown key in: they need the colon in
// "key: [", and cannot skip an empty list, which says nothing anyway. Lines keep their numbers.
std::string MakeSkippable(const std::string& text, ConfigRemarks& remarks) {
  using google::protobuf::io::Tokenizer;
  google::protobuf::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  Tokenizer tokenizer(&input, &remarks);
  tokenizer.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokenizer.set_allow_f_after_float(true);
  std::string result;
  size_t key_start = 0;
  bool dropped_list = false;
  while (tokenizer.Next()) {
    const Tokenizer::Token& token = tokenizer.current();
    const Tokenizer::Token& before = tokenizer.previous();
    result.append(token.line - before.line, '\n');
    if (std::exchange(dropped_list, false) && (token.text == "," || token.text == ";")) continue;
    if (token.text == "]" && before.text == "[") {
      std::replace_if(result.begin() + key_start, result.end(), absl::ascii_isgraph, ' ');
      dropped_list = true;
      continue;
    }
    if (token.type == Tokenizer::TYPE_IDENTIFIER) key_start = result.size();
    const bool lacks_colon = token.text == "[" && before.type == Tokenizer::TYPE_IDENTIFIER;
    absl::StrAppend(&result, lacks_colon ? ":" : " ", token.text);
  }
  return result;
}

bool RunsOurFormats(absl::string_view backend) {
  constexpr std::array kWords = {"onnx",   "tflite",   "tensorflow_lite",
                                 "litert", "openvino", "tenon"};
  return backend.empty() ||
         std::ranges::any_of(kWords, [&](auto word) { return absl::StrContains(backend, word); });
}

absl::Status CheckNothingLacking(const inference::ModelConfig& config) {
  std::vector<std::string> lacking;
  const auto refuse = [&](bool asked, const auto&... what) {
    if (asked) lacking.push_back(absl::StrCat(what...));
  };
  refuse(!RunsOurFormats(config.platform()), "the platform '", config.platform(), "'");
  refuse(!RunsOurFormats(config.backend()), "the backend '", config.backend(), "'");
  refuse(config.has_sequence_batching(), "sequence_batching");
  refuse(config.has_ensemble_scheduling(), "ensemble_scheduling");
  refuse(config.has_model_operations(), "model_operations");
  refuse(config.has_model_repository_agents(), "model_repository_agents");
  refuse(config.model_transaction_policy().decoupled(), "decoupled models");
  refuse(config.batch_input_size() > 0, "batch_input");
  refuse(config.batch_output_size() > 0, "batch_output");
  for (const inference::ModelInput& input : config.input()) {
    refuse(input.optional(), "optional (input '", input.name(), "')");
    refuse(input.allow_ragged_batch(), "allow_ragged_batch (input '", input.name(), "')");
    refuse(input.is_shape_tensor(), "is_shape_tensor (input '", input.name(), "')");
  }
  for (const inference::ModelOutput& output : config.output()) {
    refuse(output.is_shape_tensor(), "is_shape_tensor (output '", output.name(), "')");
  }
  if (lacking.empty()) return absl::OkStatus();
  return Unsupported("Tenon does not support ", absl::StrJoin(lacking, ", "));
}

absl::Status CheckInsideFolder(const char* key, const std::filesystem::path& file) {
  if (file.is_relative() && std::count(file.begin(), file.end(), "..") == 0) {
    return absl::OkStatus();
  }
  return Invalid(key, " must name a file inside the model's folder");
}

// The others tune Triton's backends.
absl::Status KeepOwnParameters(inference::ModelConfig& config, std::set<std::string>& skipped) {
  auto& parameters = *config.mutable_parameters();
  for (auto entry = parameters.begin(); entry != parameters.end();) {
    if (entry->first == kPrecisionKey) {
      TENON_RETURN_IF_ERROR(ParsePrecision(entry->second.string_value()).status());
      ++entry;
    } else {
      skipped.insert(absl::StrCat("parameters '", entry->first, "'"));
      entry = parameters.erase(entry);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ParsedConfig> ParseConfig(const std::string& text, const std::string& model_name) {
  ConfigRemarks remarks;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&remarks);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(32);
  inference::ModelConfig config;
  if (!parser.ParseFromString(MakeSkippable(text, remarks), &config) || !remarks.error.ok()) {
    return remarks.error.ok() ? Invalid("it cannot be parsed") : remarks.error;
  }
  TENON_RETURN_IF_ERROR(CheckNothingLacking(config));
  if (!config.name().empty() && config.name() != model_name) {
    return Invalid("the name '", config.name(), "' is not that of the folder, '", model_name, "'");
  }
  if (config.max_batch_size() < 0) return Invalid("max_batch_size is negative");
  TENON_RETURN_IF_ERROR(
      CheckInsideFolder("default_model_filename", config.default_model_filename()));
  for (const inference::ModelOutput& output : config.output()) {
    TENON_RETURN_IF_ERROR(CheckInsideFolder("label_filename", output.label_filename()));
  }
  TENON_RETURN_IF_ERROR(KeepOwnParameters(config, remarks.unknown_keys));
  return ParsedConfig{.config = std::move(config), .skipped = std::move(remarks.unknown_keys)};
}

std::optional<Precision> ConfiguredPrecision(const inference::ModelConfig& config) {
  const auto found = config.parameters().find(kPrecisionKey);
  if (found == config.parameters().end()) return std::nullopt;
  return *ParsePrecision(found->second.string_value());
}

absl::StatusOr<std::set<int64_t>> SelectVersions(const inference::ModelVersionPolicy& policy,
                                                 std::set<int64_t> present) {
  if (present.empty()) return absl::NotFoundError("there is no version folder, such as 1/");
  if (policy.has_specific()) {
    const auto& versions = policy.specific().versions();
    for (const int64_t version : versions) {
      if (present.contains(version)) continue;
      return absl::NotFoundError(
          absl::StrCat("version_policy asks for version ", version, ", which has no folder"));
    }
    present = {versions.begin(), versions.end()};
  } else if (!policy.has_all()) {
    const size_t count = policy.has_latest() ? policy.latest().num_versions() : 1;
    while (present.size() > count) present.erase(present.begin());
  }
  if (present.empty()) return Invalid("version_policy selects no version");
  return present;
}

}  // namespace tenon
