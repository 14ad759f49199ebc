#include "runtime/import/onnx/split_message.h"

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace tenon::onnx {

bool MergeAllBut(int field, absl::string_view bytes, google::protobuf::MessageLite& message,
                 std::vector<absl::string_view>& left_out) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  std::string rest;
  for (size_t start = 0; start < bytes.size(); start = stream.CurrentPosition()) {
    const uint32_t tag = stream.ReadTag();
    if (tag == Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      int size = 0;
      if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size)) return false;
      left_out.push_back(bytes.substr(stream.CurrentPosition() - size, size));
    } else {
      if (!Wire::SkipField(&stream, tag)) return false;
      rest.append(bytes.data() + start, stream.CurrentPosition() - start);
    }
  }
  return message.MergeFromString(rest);
}

}  // namespace tenon::onnx
