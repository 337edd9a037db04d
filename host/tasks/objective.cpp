#include "tasks/objective.hpp"

#include <numeric>
#include <sluice/losses.hpp>

#include "tasks/task.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

class ClassObjective : public Objective {
 public:
  ClassObjective(double smoothing, Tensor weights) : smoothing_(smoothing), weights_(std::move(weights)) {}

  ToMinimize finish(Outputs& outputs, const Tensor& targets) const override {
    if (!targets) return {};
    const Tensor logits = to(outputs["logits"], SLUICE_FLOAT32);
    const auto losses = [&](const auto& weights) {
      return mean_over_labelled(
          call<"aten::cross_entropy_loss">(logits, targets, weights, unreduced, int64_t{SLUICE_NO_LABEL}, smoothing_),
          targets);
    };
    if (smoothing_ > 0) outputs.replace("loss", losses(none));
    if (!weights_) return {outputs["loss"], {}};
    const Tensor counts =
        mean_over_labelled(call<"aten::take">(weights_, call<"aten::clamp_min">(targets, 0)), targets);
    if (targets.rank() == 1) return {losses(weights_), counts};
    // With a class for each position, the weights count within each sample.
    return {losses(weights_) / call<"aten::clamp_min">(counts, 1e-30), {}};
  }

 private:
  double smoothing_;
  Tensor weights_;
};

}  // namespace

void LossChoice::require_model_loss(std::initializer_list<std::string_view> names) const {
  if (std::ranges::count(names, model_loss) > 0) return;
  throw BadInput(settings.place, ": these settings apply to the loss \"", *names.begin(), "\", but the model's is \"",
                 model_loss, "\"; remove them, or build them into the model's own loss");
}

void LossChoice::refuse_if(bool is_on, const char* key) const {
  if (is_on) throw BadInput(settings.place, '.', key, ": does not apply to ", labelling.task().name(), "; remove it");
}

Tensor LossChoice::class_weights(const std::function<double(int64_t)>& balanced) const {
  if (!settings.has_class_weights()) return {};
  const std::vector<std::string>& classes = labelling.classes;
  std::vector<double> weights(classes.size(), 1);
  if (const auto* in_order = std::get_if<std::vector<double>>(&settings.class_weights)) {
    if (in_order->size() != classes.size()) {
      throw BadInput(settings.place, ".class_weights: has ", counted(std::ssize(*in_order), "weight"),
                     "; give one for each of the ", classes.size(), " classes, in this order: ", listed(classes, 30));
    }
    weights = *in_order;
  } else if (const auto* by_name = std::get_if<std::map<std::string, double>>(&settings.class_weights)) {
    for (const auto& [name, weight] : *by_name) {
      const auto found = std::ranges::find(classes, name);
      if (found == classes.end())
        throw BadInput(settings.place, ".class_weights: unknown class \"", name, "\"; ", suggestion(name, classes));
      weights[found - classes.begin()] = weight;
    }
  } else {
    for (int64_t c = 0; c < std::ssize(classes); ++c) weights[c] = balanced(c);
  }
  return to(to(Tensor::copy_of(weights), SLUICE_FLOAT32), device);
}

std::vector<double> count_classes(const Tensor& targets, const Labelling& labelling) {
  std::vector<double> counts(labelling.class_count());
  for (const int64_t label : std::span(targets.data<int64_t>(), targets.numel())) {
    if (label >= 0) ++counts.at(label);
  }
  return counts;
}

std::unique_ptr<Objective> make_class_objective(const LossChoice& choice) {
  choice.refuse_if(choice.settings.standardize, "standardize");
  choice.require_model_loss({"cross_entropy", "binary", "binary_cross_entropy"});
  const std::vector<double>& counts = choice.labelling.sums;
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  const auto present = static_cast<double>(std::ranges::count_if(counts, [](double count) { return count > 0; }));
  // As scikit-learn's "balanced". A class without samples keeps the weight 1, for any that edits give it.
  const auto balanced = [&](int64_t c) { return counts[c] > 0 ? total / (present * counts[c]) : 1; };
  return std::make_unique<ClassObjective>(choice.settings.label_smoothing, choice.class_weights(balanced));
}

}  // namespace sluice
