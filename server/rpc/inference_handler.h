// Serves an inference call of either protocol, with one request or a stream of them: flow control,
// timeouts, cancellation, the order of answers, and counting.
#pragma once

#include <memory>
#include <vector>

#include "server/rpc/call.h"
#include "server/rpc/inference.h"

namespace tenon {

// All that differs between the protocols. There is one for each call.
class Adapter {
 public:
  virtual ~Adapter() = default;

  // Adds a message to `request`, and says whether that is now whole. An error ends the call. It
  // may run on another thread than the call's, even while Encode runs.
  virtual absl::StatusOr<bool> Decode(const grpc::ByteBuffer& message,
                                      InferenceRequest& request) = 0;
  // Why this protocol cannot carry the answer, if it cannot.
  virtual absl::Status CheckSendable(const InferenceAnswer&) const { return absl::OkStatus(); }
  // The answer's messages. It is given a failure only where that does not end the call.
  virtual std::vector<grpc::ByteBuffer> Encode(const InferenceRequest& request,
                                               const InferenceAnswer& answer) const = 0;
};

struct CallShape {
  bool is_stream = false;
  // Answers keep the order of the requests.
  bool is_ordered = false;
  bool failure_ends_call = true;
  // The protocol has clients send unanswered requests again, so a stream may be ended for its age.
  bool client_resends = false;
};

std::unique_ptr<Handler> MakeInferenceHandler(Call& call, std::unique_ptr<Adapter> adapter,
                                              CallShape shape);

}  // namespace tenon
