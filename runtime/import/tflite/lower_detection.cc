// The custom operator that ends SSD detectors. Its options are a FlexBuffer map.
#include "flatbuffers/flexbuffers.h"
#include "runtime/import/tflite/operators.h"
#include "runtime/ops/detection_post_process.h"

namespace tenon::tflite {
namespace {

absl::StatusOr<DetectionPostProcess> ReadDetectionOptions(std::span<const std::byte> stored) {
  constexpr size_t kMaxBytes = 4096;
  if (stored.size() > kMaxBytes) return Invalid("the options take more than ", kMaxBytes, " bytes");
  TENON_ASSIGN_OR_RETURN(const Buffer aligned, Buffer::CopyOf(stored));
  const auto* bytes = aligned.as<const uint8_t>();
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes, aligned.size(), &visited) ||
      !flexbuffers::GetRoot(bytes, aligned.size()).IsMap()) {
    return Invalid("the options are missing or corrupt");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes, aligned.size()).AsMap();
  absl::Status status;
  const auto find = [&](const char* key, bool is_required = true) {
    const flexbuffers::Reference value = map[key];
    if (value.IsNumeric() || value.IsBool()) return value;
    if (is_required || !value.IsNull()) status.Update(Invalid("the option ", key, " is missing"));
    return flexbuffers::Reference();
  };
  const auto count = [](const flexbuffers::Reference& value) {
    const double number = value.AsDouble();
    return number >= 0 && number <= INT32_MAX ? static_cast<int64_t>(number) : -1;
  };
  DetectionPostProcess options = {
      .classes = count(find("num_classes")),
      .max_detections = count(find("max_detections")),
      .classes_per_detection = count(find("max_classes_per_detection")),
      .per_class = find("use_regular_nms", false).AsDouble() != 0,
      .score_threshold = find("nms_score_threshold").AsFloat(),
      .iou_threshold = find("nms_iou_threshold").AsFloat(),
      .divisors = {find("y_scale").AsFloat(), find("x_scale").AsFloat(), find("h_scale").AsFloat(),
                   find("w_scale").AsFloat()}};
  if (const auto most = find("detections_per_class", false); !most.IsNull()) {
    options.detections_per_class = count(most);
  }
  TENON_RETURN_IF_ERROR(status);
  return options;
}

}  // namespace

void LowerDetectionPostProcess(Lowering& n) {
  const auto stored = n.scope().import().file.CustomOptionsOf(n.op());
  if (!n.Check(stored.status())) return;
  const absl::StatusOr<DetectionPostProcess> options = ReadDetectionOptions(*stored);
  if (!n.Check(options.status())) return;
  const ValueIds results = n.builder().Add(*options, {n.Real(0), n.Real(1), n.Real(2)}, 4);
  for (int i = 0; i < n.output_count(); ++i) n.Write(results[i], i);
}

}  // namespace tenon::tflite
