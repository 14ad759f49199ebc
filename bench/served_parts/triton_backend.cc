// A backend for Triton that computes nothing: version N of a model answers with the N bytes "y",
// and does not even write them. Timing it gives what Triton itself costs for each request.
#include <cstdint>
#include <span>

// Triton's wheel ships no headers. Its handles are opaque, and a call returns null or an error.
using Handle = struct Opaque*;
extern "C" {
Handle TRITONBACKEND_ModelInstanceModel(Handle, Handle*);
Handle TRITONBACKEND_ModelVersion(Handle, uint64_t*);
Handle TRITONBACKEND_ResponseNew(Handle*, Handle);
Handle TRITONBACKEND_ResponseOutput(Handle, Handle*, const char*, int, const int64_t*, uint32_t);
Handle TRITONBACKEND_OutputBuffer(Handle, void**, uint64_t, int*, int64_t*);
Handle TRITONBACKEND_ResponseSend(Handle, uint32_t, Handle);
Handle TRITONBACKEND_ModelInstanceReportStatistics(Handle, Handle, bool, uint64_t, uint64_t,
                                                   uint64_t, uint64_t);
Handle TRITONBACKEND_RequestRelease(Handle, uint32_t);
}

namespace {

constexpr int kTypeUint8 = 2;
constexpr uint32_t kLastResponse = 1;
constexpr uint32_t kReleaseWhole = 1;

Handle AddOutput(Handle response, int64_t size) {
  Handle output = nullptr;
  if (Handle error = TRITONBACKEND_ResponseOutput(response, &output, "y", kTypeUint8, &size, 1)) {
    return error;
  }
  void* data = nullptr;
  int cpu_memory = 0;
  int64_t first_device = 0;
  return TRITONBACKEND_OutputBuffer(output, &data, size, &cpu_memory, &first_device);
}

}  // namespace

extern "C" Handle TRITONBACKEND_ModelInstanceExecute(Handle instance, Handle* requests,
                                                     uint32_t count) {
  Handle model = nullptr;
  uint64_t version = 0;
  if (Handle error = TRITONBACKEND_ModelInstanceModel(instance, &model)) return error;
  if (Handle error = TRITONBACKEND_ModelVersion(model, &version)) return error;
  for (Handle request : std::span(requests, count)) {
    if (Handle response = nullptr; TRITONBACKEND_ResponseNew(&response, request) == nullptr) {
      Handle error = AddOutput(response, static_cast<int64_t>(version));
      TRITONBACKEND_ResponseSend(response, kLastResponse, error);
      TRITONBACKEND_ModelInstanceReportStatistics(instance, request, error == nullptr, 0, 0, 0, 0);
    }
    TRITONBACKEND_RequestRelease(request, kReleaseWhole);
  }
  return nullptr;
}
