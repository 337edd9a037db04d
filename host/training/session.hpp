// Everything that a config describes, created and wired together. It writes nothing.
#pragma once

#include "data/loader.hpp"
#include "ranks/placement.hpp"
#include "training/hooks.hpp"

namespace sluice {

/// Resolves the device, shares out the thread budget and seeds LibTorch.
sluice_run start_run(const Config& config, const Placement& placement, bool predicting = false);

struct Session {
  Session(Config resolved, const Placement& placement);
  /// For prediction: `dataset` becomes the split "predict" of a model that was trained on `trained`.
  Session(Config resolved, Catalog trained, const Json& dataset);

  Loader load(const Split& split, const std::vector<int64_t>& order, int64_t cursor, int64_t epoch,
              const Curation& curation) const {
    return {data, split, Plan(order, cursor, curation, run), epoch, curation, seams, run.device};
  }
  /// Every plugin instance, by its key in a checkpoint.
  std::map<std::string, const Instance*> instances() const;

  Config config;
  sluice_run run;
  Data data;
  HostedModel model{config, with_data()};
  Seams seams{config, with_model(), defaults()};
  Hooks hooks{config, run};

 private:
  const sluice_run& with_data();
  const sluice_run& with_model();
  SeamTables defaults();
};

}  // namespace sluice
