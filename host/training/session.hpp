// Everything that a config describes, created and wired together. It writes nothing.
#pragma once

#include "config/config.hpp"
#include "data/loader.hpp"
#include "plugins/defaults.hpp"
#include "ranks/placement.hpp"
#include "training/listeners.hpp"
#include "training/losses.hpp"
#include "training/output_layer.hpp"
#include "training/sampler.hpp"

namespace sluice {

/// Resolves the device, shares out the thread budget and seeds LibTorch. The result borrows from `config`.
sluice_run start_run(const Config& config, const Placement& placement, int32_t data_rules, bool predicting = false);

/// Each member is made from those before it.
struct Session {
  /// For training; with `begun`, to go on with a run.
  Session(Config resolved, const Placement& placement, std::optional<Catalog> begun = {}, const JoinRanks& join = {});
  Session(Config resolved, PredictionData prediction);

  struct Pass {
    Outputs outputs;            ///< as signals, figures and users see them
    CountedLosses to_minimize;  ///< outside training, the model's own loss
  };
  /// Runs the model through the forward seam, and tells listeners of its layers if it is `watched`.
  Pass forward(const Batch& batch, bool training, bool watched = true);

  /// How many labelled positions each sample has, if the task's loss is a mean over all of those; else empty.
  Tensor positions_in(const Batch& batch) const;

  /// A pass over `order` from `cursor` on, with the user's edits.
  std::unique_ptr<Loader> load(const Split& split, const std::vector<int64_t>& order, int64_t cursor, int64_t epoch,
                               const Curation& curation) const;
  /// Every plugin instance, by its key in a checkpoint.
  std::map<std::string, const Instance*> instances() const;
  /// Whether it is a regression with the built-in loss.
  bool can_standardize() const;
  /// Of a regression. It is looked for when it is first needed.
  const std::optional<OutputLayer>& output_layer() const;

  Config config;
  const Settings& settings = config.settings;
  bool has_begun = false;
  sluice_run run;
  Data data;
  HostedModel model{settings.model, with_data()};
  Seams seams{settings.optimizations, with_model(), default_seams(run, model.plain_forward())};
  std::optional<Standardized> standardized;
  HostedLosses losses;
  std::optional<HostedSampler> sampler;
  Listeners listeners{settings, run};

 private:
  const sluice_run& with_data();
  const sluice_run& with_model();
  bool standardizes_by_default();
  void standardize();

  mutable bool has_sought_output_layer_ = false;
  mutable std::optional<OutputLayer> output_layer_;
};

}  // namespace sluice
