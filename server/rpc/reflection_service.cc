// gRPC's own reflection service lists no generic service, checks no token, and gives each stream a
// thread.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <array>

#include "proto/health.pb.h"
#include "proto/open_inference.pb.h"
#include "proto/reflection.pb.h"
#include "proto/tenon.pb.h"
#include "server/rpc/services.h"
#include "server/rpc/unary.h"

namespace tenon {
namespace {

using google::protobuf::FileDescriptor;
using grpc::reflection::v1::ServerReflectionRequest;
using grpc::reflection::v1::ServerReflectionResponse;

// Each holds one service.
std::array<const FileDescriptor*, 3> ServiceFiles() {
  return {grpc::health::v1::HealthCheckRequest::descriptor()->file(),
          inference::ModelInferRequest::descriptor()->file(), v1::Tensor::descriptor()->file()};
}

void AddWithImports(const FileDescriptor& file, ServerReflectionResponse::Files& files) {
  google::protobuf::FileDescriptorProto message;
  file.CopyTo(&message);
  file.CopyJsonNameTo(&message);
  files.add_file_descriptor_proto(message.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), files);
}

ServerReflectionResponse Reflect(const ServerReflectionRequest& request) {
  ServerReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  const auto services = ServiceFiles();
  const google::protobuf::DescriptorPool& pool = *services.front()->pool();
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (file != nullptr) {
    AddWithImports(*file, *response.mutable_file_descriptor_response());
  } else if (request.has_list_services()) {
    for (const FileDescriptor* each : services) {
      response.mutable_list_services_response()->add_service()->set_name(
          std::string(each->service(0)->full_name()));
    }
  } else if (request.has_all_extension_numbers_of_type()) {
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());
  } else {
    response.mutable_error_response()->set_error_code(grpc::StatusCode::NOT_FOUND);
    response.mutable_error_response()->set_error_message("there is no such file or symbol");
  }
  return response;
}

class Reflector final : public Handler {
 public:
  explicit Reflector(Call& call) : call_(call) {}

  bool WantsMessage() const override { return call_.unsent_messages() == 0; }
  void OnMessage(grpc::ByteBuffer message) override {
    ServerReflectionRequest request;
    const absl::Status parsed = ParseMessage(message, request, kSmallMessage);
    parsed.ok() ? call_.Write(SerializeMessage(Reflect(request))) : call_.Finish(parsed);
  }
  void OnEndOfMessages() override { call_.Finish(absl::OkStatus()); }

 private:
  Call& call_;
};

}  // namespace

void AddReflectionService(Routes& routes) {
  for (const char* version : {"v1", "v1alpha"}) {
    routes[absl::StrCat("/grpc.reflection.", version, ".ServerReflection/ServerReflectionInfo")] = {
        Route::kQuery, [](Call& call) { return std::make_unique<Reflector>(call); }};
  }
}

}  // namespace tenon
