// Sends digits to a server, all on one stream.
//
//   tenon-server examples/models &
//   example-client 127.0.0.1:8001 examples/samples/digit_*.npy
#include "client/cpp/client.h"

#include <algorithm>
#include <iostream>

#include "runtime/base/file.h"
#include "runtime/base/status.h"
#include "runtime/tensor/npy.h"

namespace {

absl::Status Classify(const std::string& address, std::span<char*> paths) {
  TENON_ASSIGN_OR_RETURN(const tenon::Client client, tenon::Client::Connect({.address = address}));

  // For one request, client.Infer(request) does as well.
  tenon::InferStream stream = client.OpenStream();
  for (const char* path : paths) {
    TENON_ASSIGN_OR_RETURN(const tenon::Buffer file, tenon::ReadFile(path));
    TENON_ASSIGN_OR_RETURN(const tenon::OwnedTensor image, tenon::ReadNpy(file));
    stream.Send({.model = "digits", .inputs = {{"image", image}}, .outputs = {"probabilities"}});
  }
  for (const char* path : paths) {
    TENON_ASSIGN_OR_RETURN(const tenon::Answer answer, stream.Receive());
    const std::span<const float> scores = answer.Find("probabilities")->values<float>();
    std::cout << path << ": " << std::ranges::max_element(scores) - scores.begin() << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = argc > 2
                                  ? Classify(argv[1], {argv + 2, argv + argc})
                                  : tenon::Invalid("usage: example-client HOST:PORT IMAGE.npy...");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
