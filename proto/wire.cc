#include "proto/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <optional>

#include "runtime/base/bytes.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

using google::protobuf::io::CodedOutputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Below this, a copy costs less than a slice of its own.
constexpr size_t kSmallestSharedBuffer = 2048;

uint64_t DelimitedTag(int field) { return static_cast<uint64_t>(field) << 3 | kDelimited; }

void AppendVarint(uint64_t value, std::string& text) {
  std::array<uint8_t, 10> bytes;
  const uint8_t* end = CodedOutputStream::WriteVarint64ToArray(value, bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), end - bytes.data());
}

absl::Status Malformed() { return Invalid("the message is not valid protobuf"); }

// Walks a message's fields, noting where the tensor bytes are and copying the rest.
class Splitter {
 public:
  Splitter(const PayloadFields& fields, const WireLimits& limits, Payloads& payloads)
      : fields_(fields), limits_(limits), payloads_(payloads) {}

  absl::Status Split(size_t size, std::string& header) {
    return Walk(fields_.wrapper != 0 ? Level::kWrapper : Level::kMessage, size, header);
  }

 private:
  enum class Level : uint8_t { kWrapper, kMessage, kTensor };

  absl::Status Walk(Level level, size_t end, std::string& header) {
    while (position_ < end) {
      const std::optional<uint64_t> tag = ReadVarint(end);
      if (!tag || *tag >> 3 == 0) return Malformed();
      std::optional<uint64_t> value;
      switch (*tag & 7) {
        case kVarint:
        case kDelimited:
          value = ReadVarint(end);
          break;
        case kFixed64:
          value = 8;
          break;
        case kFixed32:
          value = 4;
          break;
        default:
          break;
      }
      if (!value || ((*tag & 7) != kVarint && *value > end - position_)) return Malformed();
      TENON_RETURN_IF_ERROR(TakeField(level, *tag, *value, header));
    }
    return absl::OkStatus();
  }

  // `value` is a varint's value, or any other field's size.
  absl::Status TakeField(Level level, uint64_t tag, uint64_t value, std::string& header) {
    // Each field counts, even if it is set aside, so that their number is bounded too.
    TENON_RETURN_IF_ERROR(CountHeader(2));
    if (level == Level::kMessage && tag == DelimitedTag(fields_.raw)) {
      payloads_.raw.push_back(Take(value));
      return absl::OkStatus();
    }
    if (level == Level::kTensor && tag == DelimitedTag(fields_.nested)) {
      payloads_.nested.back() = Take(value);
      return absl::OkStatus();
    }
    AppendVarint(tag, header);
    if (level == Level::kWrapper && tag == DelimitedTag(fields_.wrapper)) {
      return Descend(Level::kMessage, value, header);
    }
    if (level == Level::kMessage && tag == DelimitedTag(fields_.tensors)) {
      payloads_.nested.emplace_back();
      return Descend(Level::kTensor, value, header);
    }
    if ((tag & 7) == kVarint || (tag & 7) == kDelimited) AppendVarint(value, header);
    if ((tag & 7) == kVarint) return absl::OkStatus();
    TENON_RETURN_IF_ERROR(CountHeader(value));
    header.resize(header.size() + value);
    Take(value).CopyTo(reinterpret_cast<std::byte*>(header.data()) + header.size() - value);
    return absl::OkStatus();
  }

  absl::Status Descend(Level level, size_t size, std::string& header) {
    const size_t start = header.size();
    TENON_RETURN_IF_ERROR(Walk(level, position_ + size, header));
    std::string length;
    AppendVarint(header.size() - start, length);
    header.insert(start, length);
    return absl::OkStatus();
  }

  absl::Status CountHeader(size_t bytes) {
    header_bytes_ += bytes;
    if (header_bytes_ <= limits_.header_bytes) return absl::OkStatus();
    return Exhausted("names, shapes and parameters take more than the limit of ",
                     limits_.header_bytes, " bytes");
  }

  // Up to `most` bytes, at least one, of which the message must have some left.
  std::span<const std::byte> Next(size_t most) {
    while (rest_.empty()) {
      const grpc::Slice& slice = payloads_.slices[next_slice_++];
      rest_ = std::as_bytes(std::span(slice.begin(), slice.size()));
    }
    const std::span<const std::byte> part = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(part.size());
    position_ += part.size();
    return part;
  }

  std::optional<uint64_t> ReadVarint(size_t end) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && position_ < end; shift += 7) {
      const auto byte = static_cast<uint64_t>(Next(1)[0]);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    return std::nullopt;
  }

  WireBytes Take(size_t size) {
    WireBytes bytes = {.size = size};
    for (size_t left = size; left > 0; left -= bytes.parts.back().size()) {
      bytes.parts.push_back(Next(left));
    }
    return bytes;
  }

  const PayloadFields& fields_;
  const WireLimits& limits_;
  Payloads& payloads_;
  std::span<const std::byte> rest_;
  size_t next_slice_ = 0;
  size_t position_ = 0;
  size_t header_bytes_ = 0;
};

// Keeps a Buffer alive for a slice, which gRPC may drop on any thread.
struct SliceOwner {
  static void Drop(void* self) {
    auto* owner = static_cast<SliceOwner*>(self);
    owner->handed_over.load(std::memory_order_acquire);
    delete owner;
  }

  Buffer buffer;
  // gRPC orders the hand-over; this shows that order to a ThreadSanitizer that cannot see gRPC.
  std::atomic<bool> handed_over = false;
};

}  // namespace

void WireBytes::CopyTo(std::byte* destination) const {
  for (const std::span<const std::byte> part : parts) {
    destination = CopyBytes(part, destination);
  }
}

WireBytes WireBytes::TakeFront(size_t count) {
  WireBytes front = {.size = count};
  size -= count;
  for (auto part = parts.begin(); count > 0; ++part) {
    const size_t taken = std::min(count, part->size());
    front.parts.push_back(part->first(taken));
    *part = part->subspan(taken);
    count -= taken;
  }
  return front;
}

absl::StatusOr<Payloads> ReadMessage(const grpc::ByteBuffer& buffer, const PayloadFields& fields,
                                     google::protobuf::MessageLite& message,
                                     const WireLimits& limits) {
  Payloads payloads;
  if (!buffer.Dump(&payloads.slices).ok()) return Invalid("the message cannot be read");
  size_t size = 0;
  for (const grpc::Slice& slice : payloads.slices) size += slice.size();
  std::string header;
  header.reserve(128);
  TENON_RETURN_IF_ERROR(Splitter(fields, limits, payloads).Split(size, header));
  if (!message.ParseFromString(header)) return Malformed();
  return payloads;
}

absl::Status ParseMessage(const grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message,
                          const WireLimits& limits) {
  return ReadMessage(buffer, {}, message, limits).status();
}

grpc::ByteBuffer SerializeMessage(const google::protobuf::MessageLite& message) {
  const grpc::Slice slice(message.SerializeAsString());
  return {&slice, 1};
}

size_t MessageWriter::FieldSize(int field, size_t size) {
  return CodedOutputStream::VarintSize64(DelimitedTag(field)) +
         CodedOutputStream::VarintSize64(size) + size;
}

void MessageWriter::AddFields(const google::protobuf::MessageLite& message) {
  // It fails only past 2 GiB, and these fields hold no tensor data.
  static_cast<void>(message.AppendToString(&pending_));
}

void MessageWriter::BeginField(int field, size_t size) {
  AppendVarint(DelimitedTag(field), pending_);
  AppendVarint(size, pending_);
}

void MessageWriter::AddBytes(absl::string_view bytes) {
  pending_.append(bytes.data(), bytes.size());
}

void MessageWriter::AddBuffer(const Buffer& buffer) {
  if (buffer.size() < kSmallestSharedBuffer) {
    AddBytes({buffer.as<const char>(), buffer.size()});
    return;
  }
  Flush();
  auto* owner = new SliceOwner{.buffer = buffer};
  owner->handed_over.store(true, std::memory_order_release);
  slices_.emplace_back(buffer.data(), buffer.size(), &SliceOwner::Drop, owner);
}

grpc::ByteBuffer MessageWriter::Finish() {
  Flush();
  grpc::ByteBuffer buffer(slices_.data(), slices_.size());
  slices_.clear();
  return buffer;
}

void MessageWriter::Flush() {
  if (!pending_.empty()) slices_.emplace_back(pending_);
  pending_.clear();
}

}  // namespace tenon
