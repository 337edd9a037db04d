// What training minimizes: the model's own loss, as the config's "loss" changes it.
#pragma once

#include <functional>

#include "config/settings.hpp"
#include "tasks/labelling.hpp"
#include "tasks/outputs.hpp"

namespace sluice {

struct ToMinimize {
  Tensor losses;  ///< one for each sample
  /// How much each sample counts in the mean; empty if each counts once.
  Tensor counts;
};

/// As it is, it changes nothing.
class Objective {
 public:
  virtual ~Objective() = default;
  /// Empty if the model gets the targets as they are.
  virtual Tensor targets_for_model(const Tensor& /*targets*/) const { return {}; }
  /// Brings the outputs into the form that signals, figures and users see. Without `targets`, the result is empty.
  virtual ToMinimize finish(Outputs& outputs, const Tensor& /*targets*/) const { return {outputs["loss"], {}}; }
  /// What one must know to use the weights elsewhere.
  virtual std::map<std::string, std::string> notes_on_weights() const { return {}; }
};

/// What an objective is made from.
struct LossChoice {
  const LossSettings& settings;
  const Labelling& labelling;
  std::string_view model_loss;
  Device device;

  /// Refuses a model whose own loss is none of these, since the objective takes its place.
  void require_model_loss(std::initializer_list<std::string_view> names) const;
  /// Refuses a setting that is on, though it is not for this task.
  void refuse_if(bool is_on, const char* key) const;
  /// One for each class, on the device; empty without class_weights. `balanced` gives a class's weight from its number.
  Tensor class_weights(const std::function<double(int64_t)>& balanced) const;
};

/// Cross-entropy with smoothing and class weights, as PyTorch's. It needs the sums of count_classes.
std::unique_ptr<Objective> make_class_objective(const LossChoice& choice);
std::vector<double> count_classes(const Tensor& targets, const Labelling& labelling);

}  // namespace sluice
