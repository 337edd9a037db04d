#include "tasks/detection/detection.hpp"

#include "tasks/detection/average_precision.hpp"
#include "tasks/detection/box_collator.hpp"
#include "tasks/detection/box_ranking.hpp"
#include "tasks/detection/found_boxes.hpp"

namespace sluice {
namespace {

class Detection : public Task {
 public:
  const char* name() const override { return "detection"; }

  sluice_dtype target_dtype() const override { return 0; }

  bool admit(sluice_sample& sample, const LabelMap& labels) const override {
    const std::span boxes(allocate<sluice_box>(sample, sample.box_count), sample.box_count);
    std::copy_n(sample.boxes, sample.box_count, boxes.begin());
    for (sluice_box& box : boxes) {
      if (!std::isfinite(box.left + box.top + box.right + box.bottom))
        throw BadInput("its box ", box.instance, " has a corner that is not finite");
      if (box.label != SLUICE_NO_LABEL) box.label = labels.number_of(box.label);
    }
    sample.boxes = boxes.data();
    return true;
  }

  ArrayType target_type(const sluice_sample& sample) const override {
    if (sample.input.rank != 3) throw BadInput("boxes need images of [channels, height, width]");
    return BoxCollator::smallest_target();
  }

  std::unique_ptr<Collator> make_collator(const Labelling& /*labelling*/, int64_t /*capacity*/) const override {
    return std::make_unique<BoxCollator>();
  }

  std::vector<double> sum_labels(const Tensor& /*targets*/, const Labelling& /*labelling*/) const override {
    return {};
  }

  std::unique_ptr<Objective> make_objective(const LossChoice& choice) const override {
    throw BadInput(choice.settings.place, ": does not apply to detection, where the model has its own loss; remove it");
  }

  Tensor answers_in(const Outputs& outputs) const override { return outputs["scores"]; }

  std::vector<FigureName> figure_names(const Labelling& /*labelling*/) const override {
    return {{"map", true}, {"map50", true}};
  }

  std::unique_ptr<Meter> make_meter(const Labelling& labelling, Device /*device*/) const override {
    return make_precision_meter(labelling.class_count());
  }

  std::pair<Tensor, Tensor> to_measure(const Batch& batch, const Outputs& outputs) const override {
    return {outputs["scores"] ? candidates_in(batch, outputs) : Tensor(), batch[SLUICE_PHOTO_BOXES]};
  }

  std::vector<Answer> predict(const Outputs& outputs, const Labelling& /*labelling*/,
                              bool with_probabilities) const override {
    if (with_probabilities) throw BadInput("--probabilities needs one answer for each sample; leave it out");
    return {{"top_score", call<"aten::amax">(require_answers(outputs, "scores", "scores"), Shape{1, 2})}};
  }

  bool has_instances() const override { return true; }
  bool has_boxes() const override { return true; }

  Ranking rank(const Evidence& evidence, const RankingRequest& request) const override {
    return request.of_instances ? rank_boxes(evidence, request) : rank_photos(evidence, request);
  }
};

}  // namespace

const Task& detection_task() {
  static const Detection task;
  return task;
}

}  // namespace sluice
