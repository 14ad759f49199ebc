#include "proto/typed_contents.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstring>
#include <type_traits>
#include <utility>

#include "proto/open_inference.pb.h"
#include "runtime/base/status.h"

namespace tenon {
namespace {

using Contents = inference::InferTensorContents;
using google::protobuf::io::CodedInputStream;

constexpr uint32_t kPackedWireType = 2;

// Only for a CodedInputStream that reads forward once.
class WireBytesStream : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit WireBytesStream(const WireBytes& bytes) : parts_(bytes.parts) {}

  bool Next(const void** data, int* size) override {
    if (parts_.empty()) return false;
    *data = parts_.front().data();
    *size = static_cast<int>(parts_.front().size());
    parts_ = parts_.subspan(1);
    return true;
  }
  void BackUp(int) override {}
  bool Skip(int) override { return false; }
  int64_t ByteCount() const override { return 0; }

 private:
  std::span<const std::span<const std::byte>> parts_;
};

// The field that holds elements of type T, or 0 if there is none.
template <typename T>
constexpr int ContentsField() {
  if (std::is_same_v<T, Bool>) return Contents::kBoolContentsFieldNumber;
  if (std::is_same_v<T, float>) return Contents::kFp32ContentsFieldNumber;
  if (std::is_same_v<T, double>) return Contents::kFp64ContentsFieldNumber;
  if (std::is_same_v<T, int64_t>) return Contents::kInt64ContentsFieldNumber;
  if (std::is_same_v<T, uint64_t>) return Contents::kUint64ContentsFieldNumber;
  if (std::is_signed_v<T>) return Contents::kIntContentsFieldNumber;
  return std::is_unsigned_v<T> ? Contents::kUintContentsFieldNumber : 0;
}

std::string ContentsFieldName(int number) {
  const auto* field = Contents::descriptor()->FindFieldByNumber(number);
  return field != nullptr ? std::string(field->name()) : absl::StrCat("field ", number);
}

absl::Status BrokenContents() { return Invalid("the contents are not valid protobuf"); }

// Reads one value into `element`, and says whether it fits. Null if it is cut short.
template <typename T>
std::optional<bool> ReadElement(CodedInputStream& input, T& element) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!input.ReadRaw(&element, sizeof(T))) return std::nullopt;
    return true;
  } else {
    uint64_t bits = 0;
    if (!input.ReadVarint64(&bits)) return std::nullopt;
    if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(bits);
      return std::is_signed_v<T> ? std::in_range<T>(static_cast<int64_t>(bits))
                                 : std::in_range<T>(bits);
    } else {
      element = T(bits != 0);
      return true;
    }
  }
}

// Returns how many values there are, which may be more than `elements` holds.
template <typename T>
absl::StatusOr<size_t> ReadElements(const WireBytes& contents, std::span<T> elements) {
  constexpr int kField = ContentsField<T>();
  constexpr uint32_t kSingleWireType = !std::is_floating_point_v<T> ? 0 : sizeof(T) == 4 ? 5 : 1;
  if (kField == 0) return Invalid("16-bit floats can only be sent as raw contents");
  WireBytesStream stream(contents);
  CodedInputStream input(&stream);
  size_t count = 0;
  while (static_cast<size_t>(input.CurrentPosition()) < contents.size) {
    const uint32_t tag = input.ReadTag();
    if (tag >> 3 != kField) {
      return Invalid("expected ", ContentsFieldName(kField), ", but got ",
                     ContentsFieldName(tag >> 3));
    }
    int size = 1;
    const bool packed = (tag & 7) == kPackedWireType;
    if (packed ? !input.ReadVarintSizeAsInt(&size) : (tag & 7) != kSingleWireType) {
      return BrokenContents();
    }
    const int64_t end = int64_t{input.CurrentPosition()} + size;
    for (T spare; input.CurrentPosition() < end; ++count) {
      const auto fits = ReadElement(input, count < elements.size() ? elements[count] : spare);
      if (!fits) return BrokenContents();
      if (!*fits) return Invalid("element ", count, " is out of the type's range");
    }
    if (packed && input.CurrentPosition() != end) return BrokenContents();
  }
  return count;
}

}  // namespace

absl::StatusOr<Buffer> ReadTypedContents(const WireBytes& contents, const TensorInfo& info,
                                         MemoryBudget* budget) {
  TENON_ASSIGN_OR_RETURN(const size_t size, ByteSize(info.type, info.shape));
  const size_t expected = size / SizeOf(info.type);
  // A value takes a byte at least, so too few are counted without taking memory for them.
  const size_t capacity = expected <= contents.size ? expected : 0;
  TENON_ASSIGN_OR_RETURN(Buffer buffer, Buffer::Allocate(capacity * SizeOf(info.type), budget));
  const auto read = [&]<typename T>(T) {
    return ReadElements(contents, std::span(buffer.as<T>(), capacity));
  };
  TENON_ASSIGN_OR_RETURN(const size_t count, contents.size > 0 ? VisitType(info.type, read) : 0);
  if (count != expected) {
    return Invalid(info.ToString(), " takes ", expected, " values, but got ", count);
  }
  return buffer;
}

absl::StatusOr<WireBytes> OnlyBytesContent(WireBytes contents) {
  size_t start = 0;
  {
    WireBytesStream stream(contents);
    CodedInputStream input(&stream);
    uint32_t size = 0;
    if (input.ReadTag() != (Contents::kBytesContentsFieldNumber << 3 | kPackedWireType) ||
        !input.ReadVarint32(&size) || size != contents.size - input.CurrentPosition()) {
      return Invalid("expected one .npy file in bytes_contents");
    }
    start = input.CurrentPosition();
  }
  contents.TakeFront(start);
  return contents;
}

}  // namespace tenon
