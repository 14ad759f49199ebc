// What both ends need of gRPC: the paths of the calls, and its status to ours and back.
#pragma once

#include <grpcpp/support/status.h>

#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace tenon {

// A call's path is one of these followed by the method's name.
inline constexpr char kTenonPath[] = "/tenon.v1.Inference/";
inline constexpr char kOpenInferencePath[] = "/inference.GRPCInferenceService/";
inline constexpr char kHealthPath[] = "/grpc.health.v1.Health/";

// The two kinds of status number their codes alike.
inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}
inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

// For a program to call. Debian builds Abseil with it on, which sends each of gRPC's locks through
// one global graph.
inline void SkipDeadlockDetection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace tenon
