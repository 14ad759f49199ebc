// Messages to and from gRPC's ByteBuffer, with tensor bytes kept out of protobuf's hands. Reading
// leaves them where they arrived, for one copy to their place; writing points at their Buffer.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>

#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/base/buffer.h"

namespace google::protobuf {
class MessageLite;
}

namespace tenon {

// A view of bytes as they arrived, in parts.
struct WireBytes {
  absl::InlinedVector<std::span<const std::byte>, 2> parts;
  size_t size = 0;

  void CopyTo(std::byte* destination) const;
  // Moves the first `count` bytes, which must exist, into the result.
  WireBytes TakeFront(size_t count);
};

// Where a kind of message keeps its tensor bytes, by field number; 0 for nowhere.
struct PayloadFields {
  int tensors = 0;  // A repeated message,
  int nested = 0;   // and the field inside it that holds the bytes.
  int raw = 0;      // A repeated bytes field beside it.
  int wrapper = 0;  // The field of the outer message that holds all this, if there is one.
};

// What a reader accepts. Each is checked before memory is taken.
struct WireLimits {
  size_t tensors = std::numeric_limits<size_t>::max();
  size_t rank = std::numeric_limits<size_t>::max();
  // Of all the tensors of one request or answer.
  size_t tensor_bytes = std::numeric_limits<size_t>::max();
  // Of the rest of one message, which grows manyfold when parsed.
  size_t header_bytes = std::numeric_limits<size_t>::max();
};

// The tensor bytes of a message. The views last as long as this does, even if it moves.
struct Payloads {
  std::vector<grpc::Slice> slices;
  std::vector<WireBytes> nested;  // One for each tensor, empty where it has none.
  std::vector<WireBytes> raw;
};

// Parses all but the tensor bytes into `message`.
absl::StatusOr<Payloads> ReadMessage(const grpc::ByteBuffer& buffer, const PayloadFields& fields,
                                     google::protobuf::MessageLite& message,
                                     const WireLimits& limits = {});

// For messages that hold no tensors.
absl::Status ParseMessage(const grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message,
                          const WireLimits& limits = {});
grpc::ByteBuffer SerializeMessage(const google::protobuf::MessageLite& message);

// Builds a message from parts, in order.
class MessageWriter {
 public:
  // The bytes that a field of bytes or a nested message takes, given those of its contents.
  static size_t FieldSize(int field, size_t size);

  void AddFields(const google::protobuf::MessageLite& message);
  // Begins a field of bytes or a nested message; the next `size` bytes are its contents.
  void BeginField(int field, size_t size);
  void AddBytes(absl::string_view bytes);
  // Unless it is small, `buffer` is not copied, and must not change until gRPC lets go of it.
  void AddBuffer(const Buffer& buffer);

  // Leaves the writer empty.
  grpc::ByteBuffer Finish();

 private:
  void Flush();

  std::string pending_;
  absl::InlinedVector<grpc::Slice, 4> slices_;
};

}  // namespace tenon
