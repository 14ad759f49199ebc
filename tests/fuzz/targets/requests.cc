#include <algorithm>

#include "absl/strings/str_split.h"
#include "proto/open_inference_messages.h"
#include "proto/tenon_messages.h"
#include "tests/fuzz/targets/targets.h"

namespace tenon::fuzz {
namespace {

constexpr WireLimits kLimits = {
    .tensors = 64, .rank = 16, .tensor_bytes = 1 << 20, .header_bytes = 1 << 16};

// In several parts, as the network delivers it.
grpc::ByteBuffer Arrived(absl::string_view message) {
  std::vector<grpc::Slice> slices;
  for (const absl::string_view part :
       absl::StrSplit(message, absl::ByLength(1 + std::ssize(message) % 37))) {
    slices.emplace_back(part.data(), part.size());
  }
  return {slices.data(), slices.size()};
}

bool Decodes(const absl::StatusOr<std::vector<WireTensor>>& tensors, MemoryBudget& budget) {
  return tensors.ok() && std::ranges::all_of(*tensors, [&](const WireTensor& tensor) {
           return DecodeTensor(tensor, &budget).ok();
         });
}

}  // namespace

// "|||" parts the messages of a stream.
bool TenonRequest(absl::string_view input) {
  MemoryBudget budget(kMemoryLimit);
  ChunkReader reader(kLimits, &budget);
  bool accepted = false;
  for (const absl::string_view message : absl::StrSplit(input, "|||")) {
    v1::InferRequest request;
    if (!reader.Read(Arrived(message), request).ok()) return false;
    if (!request.more()) accepted = Decodes(reader.Finish(), budget);
  }
  return accepted;
}

bool OpenInferenceRequest(absl::string_view input) {
  MemoryBudget budget(kMemoryLimit);
  inference::ModelInferRequest request;
  const auto payloads = ReadMessage(Arrived(input), kInferRequestFields, request, kLimits);
  if (!payloads.ok()) return false;
  const bool npy = request.parameters().contains("npy");
  return Decodes(ReadTensors(request.inputs(), *payloads, npy, kLimits, &budget), budget);
}

}  // namespace tenon::fuzz
