#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "google/protobuf/message_lite.h"

namespace tenon::onnx {

// Merges `bytes` into `message`, all but the nested messages in one field, which are appended to
// `left_out` unparsed. Parsing a model's weights one at a time spares a copy of them all.
// False if the bytes are malformed.
bool MergeAllBut(int field, absl::string_view bytes, google::protobuf::MessageLite& message,
                 std::vector<absl::string_view>& left_out);

}  // namespace tenon::onnx
