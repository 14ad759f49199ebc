#include "client/cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "client/cli/files/numbers.h"
#include "client/cpp/client.h"
#include "runtime/base/status.h"
#include "runtime/runtime.h"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

// A name from a model file need not be UTF-8.
std::string JsonLine(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

// The library reports a missing key or a wrong type by throwing.
template <typename Reader>
auto ReadJson(absl::string_view text, absl::string_view expected, const Reader& read)
    -> decltype(read(Json())) {
  try {
    return read(Json::parse(text.begin(), text.end()));
  } catch (const Json::exception& error) {
    return Invalid("it is not the JSON that ", expected, " prints: ", error.what());
  }
}

// JSON has no NaN or infinity, so those are strings.
Json ElementToJson(const ConstTensor& tensor, int64_t index) {
  const std::string text = FormatElement(tensor, index);
  if (tensor.type() == DataType::kBool) return text == "1";
  if (!IsFloat(tensor.type())) return Json::parse(text);
  const double value = *ParseNumber(text);
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

Json InfoToJson(const std::string& name, const TensorInfo& info) {
  Json json = {{"name", name}, {"type", std::string(DataTypeName(info.type))}};
  json["shape"] = std::vector<int64_t>(info.shape.begin(), info.shape.end());
  if (info.quantization) {
    const auto& [scales, offsets, axis] = *info.quantization;
    json["quantization"] = {{"scales", scales}, {"offsets", offsets}, {"axis", axis}};
  }
  return json;
}

Json BindingsToJson(std::span<const BindingInfo> bindings) {
  Json list = Json::array();
  for (const BindingInfo& binding : bindings) {
    Json& json = list.emplace_back(InfoToJson(binding.name, binding.info));
    json["id"] = binding.id;
    if (!binding.has_rank) json["shape"] = nullptr;
    if (!binding.alias.empty()) json["alias"] = binding.alias;
  }
  return list;
}

Json RankingToJson(const ConstTensor& scores, const Ranking& ranking) {
  Json rows = Json::array();
  for (const auto& row : ranking) {
    Json& best = rows.emplace_back(Json::array());
    for (const auto& [index, element, label] : row) {
      best.push_back({{"class", index}, {"value", ElementToJson(scores, element)}});
      if (!label.empty()) best.back()["label"] = label;
    }
  }
  return rows;
}

absl::StatusOr<OwnedTensor> TensorFromJson(const Json& json) {
  const std::optional<DataType> type = ParseDataType(json.at("type").get<std::string>());
  if (!type) return Invalid("its type is unknown");
  const auto shape = json.at("shape").get<std::vector<int64_t>>();
  const Json& values = json.at("values");
  const TensorInfo info = {{shape.begin(), shape.end()}, *type};
  TENON_RETURN_IF_ERROR(ByteSize(info.type, info.shape).status());
  if (values.size() != NumElements(shape)) {
    return Invalid("it has ", values.size(), " values, but its shape takes ", NumElements(shape));
  }
  TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, OwnedTensor::Allocate(info));
  int64_t index = 0;
  for (const Json& value : values) {
    if (value.is_structured()) return Invalid("its values are not one flat list");
    TENON_RETURN_IF_ERROR(
        ParseElement(value.is_string() ? value.get<std::string>() : value.dump(), tensor, index++));
  }
  return tensor;
}

Json FiguresToJson(const Figures& figures) {
  Json json = {{"requests", figures.requests},
               {"errors", figures.errors},
               {"throughput", figures.throughput}};
  for (size_t i = 0; i < kLatencyNames.size(); ++i) {
    json["latency_ms"][kLatencyNames[i]] = figures.latency_ms[i];  // NaN is written as null.
  }
  return json;
}

Figures FiguresFromJson(const Json& json) {
  Figures figures = {json.at("requests"), json.at("errors"), json.at("throughput")};
  for (size_t i = 0; i < kLatencyNames.size(); ++i) {
    const Json& value = json.at("latency_ms").at(kLatencyNames[i]);
    figures.latency_ms[i] = value.is_null() ? NAN : value.get<double>();
  }
  return figures;
}

Json MeasurementToJson(const Measurement& run) {
  Json json = FiguresToJson(run);
  if (run.load.rate > 0) json["rate"] = run.load.rate;
  if (run.load.concurrency > 0) json["concurrency"] = run.load.concurrency;
  json["seconds"] = run.seconds;
  json["errors_by_status"] = Json::object();
  for (const auto& [status, entry] : run.failures) {
    json["errors_by_status"][status] = entry.count;
    json["error_messages"][status] = entry.first_message;
  }
  json["histogram"] = Json::array();
  for (const auto& [up_to_ms, count] : run.histogram) {
    json["histogram"].push_back({{"up_to_ms", up_to_ms}, {"count", count}});
  }
  for (const auto& [name, figures] : run.by_model) json["models"][name] = FiguresToJson(figures);
  if (run.server) {
    json["server_ms"] = {{"queue", run.server->queue_ms}, {"compute", run.server->compute_ms}};
  }
  json["cpu_us_per_request"] = run.cpu_us_per_request;
  json["generator_kept_up"] = run.generator_kept_up;
  json["warnings"] = run.warnings;
  json["interrupted"] = run.interrupted;
  if (run.meets_slo) json["meets_slo"] = *run.meets_slo;
  return json;
}

Measurement MeasurementFromJson(const Json& json) {
  Measurement run = {FiguresFromJson(json)};
  run.load = {json.value("concurrency", 0), json.value("rate", 0.0)};
  run.seconds = json.at("seconds");
  for (const auto& entry : json.at("errors_by_status").items()) {
    run.failures[entry.key()] = {entry.value(), json.at("error_messages").at(entry.key())};
  }
  for (const Json& bin : json.at("histogram")) {
    run.histogram.push_back({bin.at("up_to_ms"), bin.at("count")});
  }
  const Json models = json.value("models", Json::object());
  for (const auto& model : models.items())
    run.by_model[model.key()] = FiguresFromJson(model.value());
  if (json.contains("server_ms")) {
    run.server = ServerShare{json["server_ms"].at("queue"), json["server_ms"].at("compute")};
  }
  run.cpu_us_per_request = json.at("cpu_us_per_request");
  run.generator_kept_up = json.at("generator_kept_up");
  json.at("warnings").get_to(run.warnings);
  run.interrupted = json.at("interrupted");
  if (json.contains("meets_slo")) run.meets_slo = json["meets_slo"].get<bool>();
  return run;
}

}  // namespace

std::string ResultToJson(const Result& result) {
  Json json = Json::object();
  if (!result.input.empty()) json["input"] = result.input;
  if (!result.error.empty()) json["error"] = result.error;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const auto& [name, tensor] = result.outputs[i];
    Json& output = json["outputs"].emplace_back(InfoToJson(name, tensor.info()));
    if (result.rankings.empty()) {
      Json& values = output["values"] = Json::array();
      for (int64_t at = 0; at < tensor.num_elements(); ++at)
        values.push_back(ElementToJson(tensor, at));
    } else {
      output["top"] = RankingToJson(tensor, result.rankings[i]);
    }
    if (!result.comparisons.empty() && result.comparisons[i]) {
      output["matches"] = result.comparisons[i]->matches;
    }
  }
  for (const OperatorProfile& step : result.profile) {
    json["profile"].push_back({{"node", step.node},
                               {"operator", step.op},
                               {"kernel", step.kernel},
                               {"output", step.output},
                               {"multiply_adds", step.multiply_adds},
                               {"ms", static_cast<double>(step.time.count()) / 1e6}});
  }
  return JsonLine(json);
}

absl::StatusOr<NamedTensors> TensorsFromJson(absl::string_view text) {
  return ReadJson(text, "tenon run --json", [](const Json& json) -> absl::StatusOr<NamedTensors> {
    NamedTensors tensors;
    for (const Json& output : json.at("outputs")) {
      auto& [name, tensor] = tensors.emplace_back(NamedTensor{output.at("name")});
      TENON_ASSIGN_OR_RETURN(tensor, Within(TensorFromJson(output), "'", name, "'"));
    }
    return tensors;
  });
}

std::string ModelReportToJson(const ModelReport& report) {
  Json json = {{"format", report.format},
               {"inputs", BindingsToJson(report.inputs)},
               {"outputs", BindingsToJson(report.outputs)},
               {"operators", report.operator_counts}};
  if (!report.loadable.ok()) {
    json["error"] = std::string(report.loadable.message());
    return JsonLine(json);
  }
  json["optimized_operators"] = report.optimized_operator_counts;
  json["weight_bytes"] = report.weight_bytes;
  json["multiply_adds"] = report.multiply_adds ? Json(*report.multiply_adds) : Json();
  json["run_bytes"] = report.run_bytes ? Json(*report.run_bytes) : Json();
  return JsonLine(json);
}

std::string ModelsToJson(const std::vector<ModelDescription>& models) {
  Json list = Json::array();
  for (const ModelDescription& model : models) {
    list.push_back({{"name", model.name},
                    {"version", model.version},
                    {"state", std::string(ModelStateName(model.state))},
                    {"reason", model.reason},
                    {"format", model.format},
                    {"memory_bytes", model.memory_bytes},
                    {"batchable", model.batchable},
                    {"inputs", BindingsToJson(model.inputs)},
                    {"outputs", BindingsToJson(model.outputs)}});
  }
  return JsonLine({{"models", list}});
}

std::string BenchReportToJson(const BenchReport& report) {
  Json json = {{"label", report.label}, {"setting", report.setting}};
  if (!report.slo.empty()) json["slo"] = report.slo;
  json.update(MeasurementToJson(report.best()));
  for (const Measurement& run : report.runs) json["runs"].push_back(MeasurementToJson(run));
  return JsonLine(json);
}

absl::StatusOr<BenchReport> BenchReportFromJson(absl::string_view text) {
  return ReadJson(text, "tenon bench --json", [](const Json& json) -> absl::StatusOr<BenchReport> {
    BenchReport report = {json.at("label"), json.at("setting"), json.value("slo", "")};
    for (const Json& run : json.at("runs")) report.runs.push_back(MeasurementFromJson(run));
    if (report.runs.empty()) return Invalid("it holds no runs");
    return report;
  });
}

}  // namespace tenon::cli
