#include "client/cli/served_model.h"

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/console/console.h"
#include "client/cli/console/suggest.h"
#include "client/cli/describe.h"
#include "client/cli/json.h"
#include "client/cpp/client.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

absl::Status UnknownModel(const std::string& name, const std::vector<ModelDescription>& models) {
  std::vector<std::string> names;
  for (const ModelDescription& model : models) names.push_back(model.name);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return UnknownName("model", name, names);
}

// A name that the server has never heard of gets a suggestion in place of the server's words.
absl::Status WithSuggestion(const absl::Status& status, const Client& client,
                            const std::string& name) {
  if (!absl::IsNotFound(status)) return status;
  const auto models = client.ListModels();
  if (!models.ok() || std::ranges::count(*models, name, &ModelDescription::name) > 0) return status;
  return UnknownModel(name, *models);
}

class TenonModel : public ServedModel {
 public:
  TenonModel(const Client& client, ModelDescription model, int64_t version)
      : client_(client), stream_(client.OpenStream()), model_(std::move(model)), version_(version) {
    inputs_ = model_.inputs;
    outputs_ = model_.outputs;
  }

  Protocol protocol() const override { return Protocol::kTenon; }
  std::vector<std::string> Labels(size_t output) const override { return model_.labels[output]; }

  absl::StatusOr<NamedTensors> Run(const std::vector<OwnedTensor>& inputs) override {
    return OutputsOf(client_.Infer(RequestFor(inputs)));
  }

  size_t window() const override { return 8; }
  void Submit(const std::vector<OwnedTensor>& inputs) override { stream_.Send(RequestFor(inputs)); }
  absl::StatusOr<NamedTensors> Collect() override { return OutputsOf(stream_.Receive()); }

 private:
  Request RequestFor(const std::vector<OwnedTensor>& inputs) const {
    return {.model = model_.name, .inputs = NameInputs(inputs), .version = version_};
  }

  absl::StatusOr<NamedTensors> OutputsOf(const absl::StatusOr<Answer>& answer) const {
    return answer.ok() ? InModelOrder(answer->outputs) : answer.status();
  }

  const Client client_;
  InferStream stream_;
  const ModelDescription model_;
  const int64_t version_;
};

std::string FormatModel(const ModelDescription& model) {
  std::string text = absl::StrCat(Printable(model.name), "  version ", model.version, ", ",
                                  ModelStateName(model.state));
  if (model.state == ModelState::kReady) {
    absl::StrAppend(&text, ", ", Printable(model.format), ", ", FormatBytes(model.memory_bytes),
                    model.batchable ? ", batches requests" : "");
  }
  if (!model.reason.empty())
    absl::StrAppend(&text, "\n  its last load failed: ", Printable(model.reason));
  return absl::StrCat(text, "\n", FormatBindings(model.inputs, model.outputs));
}

absl::Status ChangeModel(const ClientOptions& server, const std::string& name, bool load) {
  TENON_ASSIGN_OR_RETURN(const Client client, Client::Connect(server));
  TENON_RETURN_IF_ERROR(
      WithSuggestion(load ? client.Load(name) : client.Unload(name), client, name));
  Print(absl::StrCat(Printable(name), load ? " is loaded\n" : " is unloaded\n"));
  return absl::OkStatus();
}

}  // namespace

NamedTensors ServedModel::NameInputs(const std::vector<OwnedTensor>& tensors) const {
  NamedTensors named;
  for (size_t i = 0; i < tensors.size(); ++i) named.push_back({inputs_[i].name, tensors[i]});
  return named;
}

absl::StatusOr<NamedTensors> ServedModel::InModelOrder(const NamedTensors& answer) const {
  NamedTensors ordered;
  for (const BindingInfo& output : outputs_) {
    const auto found = std::ranges::find(answer, output.name, &NamedTensor::name);
    if (found == answer.end()) return absl::DataLossError("the answer lacks '" + output.name + "'");
    ordered.push_back(AsOutput(output, found->tensor));
  }
  return ordered;
}

absl::StatusOr<std::unique_ptr<ServedModel>> OpenServedModel(const std::string& name,
                                                             const ServerOptions& options) {
  if (options.protocol == Protocol::kOpenInference) return OpenByOpenInference(name, options);
  TENON_ASSIGN_OR_RETURN(const Client client, Client::Connect(options.client));
  absl::StatusOr<ModelDescription> model = client.Describe(name, options.version);
  if (model.ok()) return std::make_unique<TenonModel>(client, *std::move(model), options.version);
  if (!absl::IsUnimplemented(model.status())) return WithSuggestion(model.status(), client, name);
  if (!options.protocol) return OpenByOpenInference(name, options);
  return Unsupported("the server does not speak tenon.v1; try --protocol oip");
}

absl::Status CheckHealth(const ClientOptions& server) {
  TENON_ASSIGN_OR_RETURN(const Client client, Client::Connect(server));
  TENON_RETURN_IF_ERROR(client.CheckHealth());
  Print("ready\n");
  return absl::OkStatus();
}

absl::Status PrintModels(const ClientOptions& server, const std::string& name, bool json) {
  TENON_ASSIGN_OR_RETURN(const Client client, Client::Connect(server));
  const absl::StatusOr<std::vector<ModelDescription>> all = client.ListModels();
  if (absl::IsUnimplemented(all.status()))
    return Unsupported(server.address, " is not a Tenon server");
  TENON_ASSIGN_OR_RETURN(std::vector<ModelDescription> models, all);
  if (!name.empty()) {
    std::erase_if(models, [&](const ModelDescription& model) { return model.name != name; });
    if (models.empty()) return UnknownModel(name, *all);
  }
  if (json) {
    Print(ModelsToJson(models));
    return absl::OkStatus();
  }
  if (models.empty()) Note("the server holds no models");
  for (const ModelDescription& model : models) Print(FormatModel(model));
  return absl::OkStatus();
}

absl::Status LoadModel(const ClientOptions& server, const std::string& name) {
  return ChangeModel(server, name, true);
}

absl::Status UnloadModel(const ClientOptions& server, const std::string& name) {
  return ChangeModel(server, name, false);
}

}  // namespace tenon::cli
