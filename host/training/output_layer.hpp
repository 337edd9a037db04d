// The linear layer that a regression model ends in. Rescaling it changes the units of the predictions and nothing else,
// so a model can learn standardized labels while its weights files predict in the label's own units.
#pragma once

#include "data/data.hpp"
#include "files/safetensors.hpp"
#include "tasks/regression/standardized.hpp"
#include "training/model.hpp"

namespace sluice {

class OutputLayer {
 public:
  /// Tries the model on a few training samples. Empty if its prediction is not a trainable layer's plain output, as
  /// after a sigmoid.
  static std::optional<OutputLayer> find(const Data& data, const HostedModel& model, const sluice_run& run);

  const std::string& weight_name() const { return weight_->name; }
  /// Whether the model, as it is, predicts in the label's own units rather than from fresh weights.
  bool has_learnt_labels(const LabelScale& scale) const;

  // Each changes the model.
  void to_own_units(const LabelScale& scale) const;
  void to_standard_units(const LabelScale& scale) const;

  /// The same for a state_dict(), whose tensors stay as they are.
  NamedTensors in_own_units(NamedTensors weights, const LabelScale& scale) const;

 private:
  OutputLayer(const HostedModel& model, std::shared_ptr<const Batch> batch)
      : model_(&model), batch_(std::move(batch)) {}

  bool scales_predictions(const Tensor& before) const;

  const HostedModel* model_;
  std::shared_ptr<const Batch> batch_;
  const Parameter* weight_ = nullptr;
  const Parameter* bias_ = nullptr;
};

/// For a model that has no such layer: refuses labels far from unit scale, unless its predictions are in their range.
void require_labels_within_reach(const Data& data, const HostedModel& model, const sluice_run& run);

}  // namespace sluice
