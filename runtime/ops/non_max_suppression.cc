#include "runtime/ops/non_max_suppression.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/rules.h"
#include "runtime/ops/suppression.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

DetectionBox ReadCorners(const float* box, bool centered) {
  if (centered) {
    return {box[1] - box[3] / 2, box[0] - box[2] / 2, box[1] + box[3] / 2, box[0] + box[2] / 2};
  }
  return {std::min(box[0], box[2]), std::min(box[1], box[3]), std::max(box[0], box[2]),
          std::max(box[1], box[3])};
}

class NonMaxSuppressionOp final : public OpWith<NonMaxSuppression> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "NonMaxSuppression",
            .kind = OpKind::kDataDependent,
            .required_inputs = 2,
            .max_inputs = 5};
  }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override { return DataType::kInt64; }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& boxes = inputs[0];
    const Fact& scores = inputs[1];
    TENON_RETURN_IF_ERROR(ExpectType(boxes, DataType::kFloat32, "the boxes"));
    TENON_RETURN_IF_ERROR(ExpectType(scores, DataType::kFloat32, "the scores"));
    if (boxes.rank() != 3 || scores.rank() != 3 || !MayEqual(boxes.shape[2], 4) ||
        !MayEqual(boxes.shape[0], scores.shape[0]) || !MayEqual(boxes.shape[1], scores.shape[2])) {
      return Invalid("boxes of ", ToString(boxes.shape), " do not fit scores of ",
                     ToString(scores.shape));
    }
    for (int i = 2; i < inputs.size(); ++i) {
      if (inputs.has(i)) TENON_RETURN_IF_ERROR(ExpectOneElement(inputs[i], "a limit"));
    }
    outputs[0].shape = {Dim(), 3};
    return absl::OkStatus();
  }

  absl::Status EvaluateDynamic(Inputs inputs, std::span<OwnedTensor> outputs,
                               RunServices& services) const override {
    const std::span<const float> scores = inputs[1].values<float>();
    const int64_t classes = inputs[1].shape()[1];
    const int64_t boxes = scores.empty() ? 0 : inputs[1].shape()[2];
    const int64_t most = inputs.has(2) ? ToIntegers(inputs[2])[0] : 0;
    const double overlap = inputs.has(3) ? ToDoubles(inputs[3])[0] : 0;
    const double least_score = inputs.has(4) ? ToDoubles(inputs[4])[0] : -INFINITY;
    if (overlap < 0 || overlap > 1) return Invalid("the IoU threshold must be within [0, 1]");

    std::vector<ScoredIndex> candidates;
    std::vector<KeptBox> kept(std::clamp<int64_t>(most, 0, boxes));
    std::vector<int64_t> triples;
    for (int64_t line = 0; line * boxes < std::ssize(scores); ++line) {
      const int64_t image = line / classes;
      candidates.clear();
      for (int64_t box = 0; box < boxes; ++box) {
        const float score = scores[line * boxes + box];
        if (score > least_score) candidates.push_back({score, box});
      }
      const auto box_of = [&](int64_t box) {
        return ReadCorners(&inputs[0].values<float>()[(image * boxes + box) * 4],
                           attributes().centered_boxes);
      };
      const size_t count = SuppressOverlaps(candidates, box_of, static_cast<float>(overlap), kept);
      for (const KeptBox& each : std::span(kept).first(count)) {
        triples.insert(triples.end(), {image, line % classes, each.source.index});
      }
    }
    TENON_ASSIGN_OR_RETURN(outputs[0],
                           services.Allocate({{std::ssize(triples) / 3, 3}, DataType::kInt64}));
    StoreIntegers(triples, outputs[0]);
    return absl::OkStatus();
  }
};

}  // namespace

OpPtr MakeOp(NonMaxSuppression attributes) {
  return std::make_shared<NonMaxSuppressionOp>(attributes);
}

}  // namespace tenon
