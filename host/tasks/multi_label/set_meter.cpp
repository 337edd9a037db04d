#include "tasks/multi_label/set_meter.hpp"

#include <sluice/functions.hpp>

#include "ranks/ranks.hpp"
#include "tasks/auc.hpp"
#include "tasks/class_counts.hpp"

namespace sluice {
namespace {

class SetMeter : public Meter {
 public:
  explicit SetMeter(int64_t classes) : classes_(classes) {}

  void add(const Tensor& answers, const Tensor& targets) override {
    probabilities_.push_back(flatten(call<"aten::sigmoid">(to(answers, SLUICE_FLOAT32))));
    labels_.push_back(flatten(targets));
  }

  Measured finish(Ranks& ranks) override {
    const std::vector<float> probabilities = ranks.gather_values(probabilities_);
    const std::vector<float> labels = ranks.gather_values(labels_);
    const size_t samples = labels.size() / classes_;
    if (samples == 0) return {};
    std::vector<bool> is_all_right(samples, true);
    Measured measured;
    ClassCounts total;
    double f1_sum = 0;
    double auc_sum = 0;
    double classes_with_auc = 0;
    for (int64_t c = 0; c < classes_; ++c) {
      std::vector<float> scores(samples);
      std::vector<float> applies(samples);
      ClassCounts counts;
      for (size_t i = 0; i < samples; ++i) {
        scores[i] = probabilities[(i * classes_) + c];
        applies[i] = labels[(i * classes_) + c];
        const float predicted = scores[i] > 0.5F ? 1 : 0;
        counts = {counts.labelled + applies[i], counts.predicted + predicted, counts.right + (applies[i] * predicted)};
        if (predicted != applies[i]) is_all_right[i] = false;
      }
      total = {total.labelled + counts.labelled, total.predicted + counts.predicted, total.right + counts.right};
      if (counts.occurs()) f1_sum += counts.f1();
      const double auc = area_under_curve(scores, applies);
      if (!std::isnan(auc)) {
        auc_sum += auc;
        ++classes_with_auc;
      }
      measured.by_class.push_back(counts.figures());
      measured.by_class.back().emplace_back("auc", auc);
    }
    measured.figures = {
        {"accuracy", static_cast<double>(std::ranges::count(is_all_right, true)) / static_cast<double>(samples)},
        {"f1", f1_sum / static_cast<double>(classes_)},
        {"micro_f1", total.occurs() ? total.f1() : 0},
        {"auc", auc_sum / classes_with_auc}};
    return measured;
  }

 private:
  int64_t classes_;
  std::vector<Tensor> probabilities_;
  std::vector<Tensor> labels_;
};

}  // namespace

std::unique_ptr<Meter> make_set_meter(const Labelling& labelling) {
  return std::make_unique<SetMeter>(labelling.class_count());
}

}  // namespace sluice
