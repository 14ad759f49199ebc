// What the fuzzer feeds. A target returns whether its input was accepted. A fault is a crash, a
// sanitizer's report, a hang, or an abort where something that must hold does not.
#pragma once

#include <cstdlib>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "runtime/base/buffer.h"

namespace tenon::fuzz {

bool Npy(absl::string_view input);
bool Text(absl::string_view input);
// Through load, plan and run.
bool Onnx(absl::string_view input);
bool Tflite(absl::string_view input);
// From a request's messages to its tensors.
bool TenonRequest(absl::string_view input);
bool OpenInferenceRequest(absl::string_view input);

inline const std::map<std::string, bool (*)(absl::string_view)> kTargets = {
    {"npy", Npy},       {"text", Text},          {"onnx", Onnx},
    {"tflite", Tflite}, {"tenon", TenonRequest}, {"open_inference", OpenInferenceRequest}};

inline constexpr size_t kMemoryLimit = 64 << 20;

inline void Require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace tenon::fuzz
