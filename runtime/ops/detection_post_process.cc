#include "runtime/ops/detection_post_process.h"

#include <algorithm>
#include <cmath>

#include "runtime/kernels/vector/loops.h"
#include "runtime/ops/rules.h"
#include "runtime/ops/scratch_layout.h"
#include "runtime/ops/suppression.h"

namespace tenon {
namespace {

// The operator for fixed shapes.
class Detector {
 public:
  Detector(const DetectionPostProcess& form, const TensorShape& encodings,
           const TensorShape& scores)
      : form_(form), boxes_(encodings[1]), encoding_size_(encodings[2]), columns_(scores[2]) {
    const int64_t most = std::min(form.max_detections, boxes_);
    const int64_t each = form.per_class ? std::min(form.detections_per_class, most) : most;
    candidates_ = layout_.Add<ScoredIndex>(boxes_);
    kept_ = layout_.Add<KeptBox>(each);
    ranked_ = layout_.Add<ScoredIndex>(form.classes * (form.per_class ? each : 1));
  }

  size_t scratch_bytes() const { return layout_.bytes(); }

  void Run(const KernelArgs& args) const {
    const int64_t rows = form_.max_detections * form_.classes_per_detection;
    std::fill_n(args.out<DetectionBox>(0), rows, DetectionBox{});
    std::fill_n(args.out<float>(1), rows, 0);
    std::fill_n(args.out<float>(2), rows, 0);
    const int64_t count = form_.per_class ? DetectEachClass(args) : DetectBestClasses(args);
    *args.out<float>(3) = static_cast<float>(count);
  }

 private:
  const float* ScoresOf(const KernelArgs& args, int64_t box) const {
    return args.in<float>(1) + (box + 1) * columns_ - form_.classes;
  }

  DetectionBox Decode(const KernelArgs& args, int64_t box) const {
    const float* const encoding = args.in<float>(0) + box * encoding_size_;
    const float* const anchor = args.in<float>(2) + box * 4;
    const auto part = [&](int i) { return double{encoding[i]} / form_.divisors[i]; };
    const auto y = static_cast<float>(part(0) * anchor[2] + anchor[0]);
    const auto x = static_cast<float>(part(1) * anchor[3] + anchor[1]);
    const auto half_height = static_cast<float>(std::exp(part(2)) * anchor[2] / 2);
    const auto half_width = static_cast<float>(std::exp(part(3)) * anchor[3] / 2);
    return {y - half_height, x - half_width, y + half_height, x + half_width};
  }

  std::span<const KeptBox> Suppress(const KernelArgs& args,
                                    absl::FunctionRef<float(const float*)> score_of) const {
    const std::span<ScoredIndex> candidates = candidates_.In(args.scratch);
    size_t count = 0;
    for (int64_t box = 0; box < boxes_; ++box) {
      const float score = score_of(ScoresOf(args, box));
      if (score >= form_.score_threshold) candidates[count++] = {score, box};
    }
    const std::span<KeptBox> kept = kept_.In(args.scratch);
    return kept.first(SuppressOverlaps(
        candidates.first(count), [&](int64_t box) { return Decode(args, box); },
        form_.iou_threshold, kept));
  }

  static std::span<const ScoredIndex> Best(std::span<ScoredIndex> all, int64_t most) {
    const int64_t count = std::min(most, std::ssize(all));
    std::ranges::partial_sort(all, all.begin() + count,
                              [](const auto& a, const auto& b) { return Outranks(a, b); });
    return all.first(count);
  }

  static void Report(const KernelArgs& args, int64_t row, const DetectionBox& box, int64_t label,
                     float score) {
    args.out<DetectionBox>(0)[row] = box;
    args.out<float>(1)[row] = static_cast<float>(label);
    args.out<float>(2)[row] = score;
  }

  int64_t DetectBestClasses(const KernelArgs& args) const {
    // A NaN among a box's scores becomes its best, which passes no threshold.
    const std::span<const KeptBox> kept = Suppress(args, [&](const float* scores) {
      float best = 0;
      loops_->fold_rows(scores, &best, 1, form_.classes, {ReduceKind::kMax});
      return best;
    });
    const std::span<ScoredIndex> labels = ranked_.In(args.scratch);
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      const float* const scores = ScoresOf(args, kept[i].source.index);
      for (int64_t label = 0; label < form_.classes; ++label) {
        labels[label] = {scores[label], label};
      }
      int64_t row = i * form_.classes_per_detection;
      for (const auto& [score, label] : Best(labels, form_.classes_per_detection)) {
        Report(args, row++, kept[i].box, label, score);
      }
    }
    return std::ssize(kept);
  }

  int64_t DetectEachClass(const KernelArgs& args) const {
    const std::span<ScoredIndex> found = ranked_.In(args.scratch);
    size_t count = 0;
    for (int64_t label = 0; label < form_.classes && boxes_ > 0; ++label) {
      for (const KeptBox& kept : Suppress(args, [&](const float* row) { return row[label]; })) {
        found[count++] = {kept.source.score, label * boxes_ + kept.source.index};
      }
    }
    int64_t row = 0;
    for (const auto& [score, index] : Best(found.first(count), form_.max_detections)) {
      Report(args, row++, Decode(args, index % boxes_), index / boxes_, score);
    }
    return row;
  }

  DetectionPostProcess form_;
  const VectorLoops* loops_ = &ActiveLoops();
  int64_t boxes_;
  int64_t encoding_size_;
  int64_t columns_;
  ScratchLayout layout_;
  ScratchArray<ScoredIndex> candidates_;
  ScratchArray<KeptBox> kept_;
  ScratchArray<ScoredIndex> ranked_;  // One box's classes, or every class's boxes.
};

absl::Status CheckDetectionOptions(const DetectionPostProcess& form) {
  const auto counts = {form.classes, form.max_detections, form.classes_per_detection,
                       form.per_class ? form.detections_per_class : 1};
  if (std::min(counts) < 1 || std::max(counts) > INT32_MAX) {
    return Invalid("a count of classes or detections is out of range");
  }
  if (form.iou_threshold > 0 && form.iou_threshold <= 1) return absl::OkStatus();
  return Invalid("the IoU threshold must be within (0, 1]");
}

class DetectionPostProcessOp final : public OpWith<DetectionPostProcess> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "DetectionPostProcess", .required_inputs = 3, .max_outputs = 4};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const DetectionPostProcess& form = attributes();
    TENON_RETURN_IF_ERROR(CheckDetectionOptions(form));
    if (outputs.size() != 4) return Invalid("gives 4 outputs, not ", outputs.size());
    for (int i = 0; i < 3; ++i) {
      TENON_RETURN_IF_ERROR(ExpectType(inputs[i], DataType::kFloat32, "each input"));
      TENON_RETURN_IF_ERROR(ExpectRank(inputs[i], i < 2 ? 3 : 2, absl::StrCat("input ", i)));
    }
    const Dims& encodings = inputs[0].shape;
    const Dims& scores = inputs[1].shape;
    const Dims& anchors = inputs[2].shape;
    if (!MayEqual(encodings[0], 1) || !MayEqual(scores[0], 1)) {
      return Invalid("takes one image at a time, but got ", ToString(encodings));
    }
    if (!MayEqual(encodings[1], scores[1]) || !MayEqual(encodings[1], anchors[0]) ||
        !MayEqual(anchors[1], 4) || (encodings[2].is_number() && encodings[2].number() < 4) ||
        (!MayEqual(scores[2], form.classes) && !MayEqual(scores[2], form.classes + 1))) {
      return Invalid("encodings of ", ToString(encodings), ", scores of ", ToString(scores),
                     " and anchors of ", ToString(anchors), " do not fit each other and ",
                     form.classes, " classes");
    }
    const int64_t rows = form.max_detections * form.classes_per_detection;
    outputs[0].shape = {1, rows, 4};
    outputs[1].shape = outputs[2].shape = {1, rows};
    outputs[3].shape = {1};
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const Detector detector(attributes(), inputs[0].shape(), inputs[1].shape());
    TENON_ASSIGN_OR_RETURN(const Buffer scratch, Buffer::Allocate(detector.scratch_bytes()));
    std::array<const void*, 3> sources;
    std::array<void*, 4> targets;
    for (int i = 0; i < 3; ++i) sources[i] = inputs[i].bytes().data();
    for (int i = 0; i < 4; ++i) targets[i] = outputs[i].mutable_bytes().data();
    detector.Run({sources.data(), targets.data(), scratch.data()});
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const Detector detector(attributes(), inputs[0].sizes(), inputs[1].sizes());
    const auto run = [detector](const KernelArgs& args) {
      detector.Run(args);
      return absl::OkStatus();
    };
    return Kernel{.name = "detect", .run = run, .scratch_bytes = detector.scratch_bytes()};
  }
};

}  // namespace

OpPtr MakeOp(DetectionPostProcess attributes) {
  return std::make_shared<DetectionPostProcessOp>(attributes);
}

}  // namespace tenon
