// The bytes of a load test, in either protocol. Requests are serialised once, before the run.
#pragma once

#include "client/cli/served_model.h"
#include "client/cpp/messages.h"
#include "proto/open_inference.pb.h"

namespace tenon::cli {

using Messages = std::vector<grpc::ByteBuffer>;

struct Dialect {
  Protocol protocol = Protocol::kTenon;
  bool stream = false;
  bool npy = false;
  bool keeps_outputs = false;  // Only answers that are checked need theirs.

  std::string Path() const;
  // One message, unless this is a stream of tenon.v1.
  absl::StatusOr<Messages> Encode(const Request& request, std::chrono::microseconds timeout) const;
  // A request's first message with an id, which shares the rest of its bytes.
  grpc::ByteBuffer WithId(const grpc::ByteBuffer& first, size_t id) const;
};

// An AnswerReader for either protocol.
class ReplyReader {
 public:
  explicit ReplyReader(const Dialect& dialect) : dialect_(dialect), tenon_(dialect.keeps_outputs) {}

  absl::StatusOr<bool> Read(const grpc::ByteBuffer& message);
  const std::string& id() const;
  absl::StatusOr<Answer> Take();

 private:
  const Dialect& dialect_;
  AnswerReader tenon_;
  inference::ModelStreamInferResponse response_;
  Payloads payloads_;
};

}  // namespace tenon::cli
