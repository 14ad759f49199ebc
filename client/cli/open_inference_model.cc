#include "client/cli/open_inference_model.h"

#include <algorithm>

#include "client/cli/console/suggest.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "proto/rpc.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

using TensorMetadata = inference::ModelMetadataResponse::TensorMetadata;

absl::StatusOr<BindingInfo> BindingOf(const TensorMetadata& tensor) {
  BindingInfo binding = {.name = tensor.name(),
                         .info = {{tensor.shape().begin(), tensor.shape().end()}}};
  TENON_ASSIGN_OR_RETURN(binding.info.type, Within(ParseOpenInferenceType(tensor.datatype()), "'",
                                                   tensor.name(), "'"));
  return binding;
}

class OpenInferenceModel : public ServedModel {
 public:
  OpenInferenceModel(std::shared_ptr<const Connection> connection, const std::string& name,
                     int64_t version)
      : connection_(std::move(connection)), head_(OpenInferenceHead(name, version)) {}

  absl::Status Describe() {
    inference::ModelMetadataResponse metadata;
    const absl::Status status = Ask<inference::ModelMetadataRequest>("ModelMetadata", metadata);
    if (!status.ok()) return absl::IsNotFound(status) ? WithSuggestedModel(status) : status;
    for (const TensorMetadata& input : metadata.inputs()) {
      TENON_ASSIGN_OR_RETURN(inputs_.emplace_back(), BindingOf(input));
    }
    // An output of strings is no bar to running the model.
    for (const TensorMetadata& output : metadata.outputs()) {
      outputs_.push_back(BindingOf(output).value_or(
          BindingInfo{.name = output.name(), .info = {{kDynamic}, DataType::kUint8}}));
    }
    return absl::OkStatus();
  }

  Protocol protocol() const override { return Protocol::kOpenInference; }

  absl::StatusOr<NamedTensors> Run(const std::vector<OwnedTensor>& inputs) override {
    TENON_ASSIGN_OR_RETURN(const auto tensors,
                           EncodeTensors(NameInputs(inputs), WireEncoding::kRaw));
    TENON_ASSIGN_OR_RETURN(const grpc::ByteBuffer bytes,
                           connection_->Call(absl::StrCat(kOpenInferencePath, "ModelInfer"),
                                             WriteWithTensors(head_, tensors)));
    inference::ModelInferResponse response;
    TENON_ASSIGN_OR_RETURN(const Payloads payloads,
                           ReadMessage(bytes, kInferResponseFields, response));
    TENON_ASSIGN_OR_RETURN(const NamedTensors outputs,
                           OpenInferenceOutputs(response, payloads, false));
    return InModelOrder(outputs);
  }

  // Nothing from a server that keeps no statistics.
  ServerTimes Totals() override {
    constexpr std::chrono::seconds kPatience(5);
    inference::ModelStatisticsResponse response;
    Ask<inference::ModelStatisticsRequest>("ModelStatistics", response,
                                           std::chrono::system_clock::now() + kPatience)
        .IgnoreError();
    ServerTimes totals;
    for (const inference::ModelStatistics& version : response.model_stats()) {
      const inference::InferStatistics& times = version.inference_stats();
      using std::chrono::nanoseconds;
      totals.Add({static_cast<int64_t>(times.success().count()), nanoseconds(times.queue().ns()),
                  nanoseconds(times.compute_input().ns() + times.compute_infer().ns() +
                              times.compute_output().ns())});
    }
    return totals;
  }

 private:
  template <typename Question>
  absl::Status Ask(const char* method, google::protobuf::MessageLite& response,
                   Connection::TimePoint latest = Connection::TimePoint::max()) const {
    Question question;
    question.set_name(head_.model_name());
    question.set_version(head_.model_version());
    return connection_->Call(absl::StrCat(kOpenInferencePath, method), question, response, latest);
  }

  absl::Status WithSuggestedModel(const absl::Status& status) const {
    inference::RepositoryIndexResponse index;
    connection_
        ->Call(absl::StrCat(kOpenInferencePath, "RepositoryIndex"),
               inference::RepositoryIndexRequest(), index)
        .IgnoreError();
    std::vector<std::string> names;
    for (const auto& model : index.models()) names.push_back(model.name());
    if (names.empty() || std::ranges::count(names, head_.model_name()) > 0) return status;
    return UnknownName("model", head_.model_name(), names);
  }

  const std::shared_ptr<const Connection> connection_;
  inference::ModelInferRequest head_;
};

}  // namespace

inference::ModelInferRequest OpenInferenceHead(const std::string& model, int64_t version) {
  inference::ModelInferRequest head;
  head.set_model_name(model);
  if (version > 0) head.set_model_version(absl::StrCat(version));
  return head;
}

absl::StatusOr<NamedTensors> OpenInferenceOutputs(const inference::ModelInferResponse& response,
                                                  const Payloads& payloads, bool npy) {
  TENON_ASSIGN_OR_RETURN(const auto tensors, ReadTensors(response.outputs(), payloads, npy));
  return DecodeTensors(tensors);
}

absl::StatusOr<std::unique_ptr<ServedModel>> OpenByOpenInference(const std::string& name,
                                                                 const ServerOptions& options) {
  TENON_ASSIGN_OR_RETURN(auto connection, Connection::Open(options.client));
  auto model = std::make_unique<OpenInferenceModel>(std::move(connection), name, options.version);
  TENON_RETURN_IF_ERROR(model->Describe());
  return model;
}

}  // namespace tenon::cli
