// Requests and answers to and from the messages of tenon.v1.
#pragma once

#include "client/cpp/client.h"
#include "proto/tenon_messages.h"

namespace tenon {

absl::StatusOr<std::vector<WireTensor>> EncodeTensors(const NamedTensors& tensors,
                                                      WireEncoding encoding);
// Strings come as their bytes.
absl::StatusOr<NamedTensors> DecodeTensors(const std::vector<WireTensor>& tensors);

// All of the request but its inputs.
v1::InferRequest RequestHead(const Request& request, std::chrono::microseconds timeout);

// Puts one answer after another together from their messages.
class AnswerReader {
 public:
  // Without `keep_outputs`, their bytes are never copied, and answers hold none.
  explicit AnswerReader(bool keep_outputs = true) : keep_outputs_(keep_outputs) {}

  // Whether this was an answer's last message. An error means that it could not be parsed.
  absl::StatusOr<bool> Read(const grpc::ByteBuffer& message);

  // Both are for after the last message.
  const std::string& id() const { return head_.id(); }
  absl::StatusOr<Answer> Take();

 private:
  bool keep_outputs_;
  bool continues_ = false;
  v1::InferResponse head_;
  v1::InferResponse later_;
  ChunkReader chunks_;
};

}  // namespace tenon
