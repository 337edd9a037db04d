#include "training/session.hpp"

#include "libtorch/backend.hpp"
#include "seams/defaults.hpp"
#include "training/machine.hpp"

namespace sluice {

sluice_run start_run(const Config& config, const Placement& placement, bool predicting) {
  auto run = sized<sluice_run>(config["seed"].get<uint64_t>());
  run.data_rules = SLUICE_DATA_RULES;
  run.predicting = predicting ? 1 : 0;
  run.device = within(config.origin.place("device"),
                      [&] { return backend::find_device(config["device"], placement.local_rank); });
  run.rank = placement.rank;
  run.rank_count = placement.rank_count;
  run.batch_size = config["data"]["batch_size"];
  run.optimizer = config["optimizer"]["name"].get_ref<const std::string&>().c_str();

  // One budget: the ranks share the cores, and loading gets what computing leaves. An accelerator needs only one.
  const int cores = usable_cores();
  int budget = run.device == cpu ? cores : 1;
  const char* variable = std::getenv("OMP_NUM_THREADS");
  if (int asked = 0;
      variable != nullptr && std::from_chars(variable, variable + std::strlen(variable), asked).ec == std::errc()) {
    budget = std::min(budget, asked * placement.local_count);
  }
  if (!config["threads"].is_null()) budget = config["threads"];
  if (budget > cores)
    warn(config.origin.place("threads"), ": ", budget, " threads on ", cores, " usable cores will be slow");
  run.compute_threads = std::max(1, budget / placement.local_count);
  run.spare_threads = std::max(0, (cores / placement.local_count) - run.compute_threads);
  backend::start_compute(run.device, run.compute_threads);
  backend::seed(run.seed);
  return run;
}

Session::Session(Config resolved, const Placement& placement)
    : config(std::move(resolved)), run(start_run(config, placement)), data(config, run) {
  // Ranks start from the same weights, but must not drop out the same units.
  if (run.rank > 0) backend::seed(Random(run.seed).fork(dropping_out).fork(run.rank).next());
}

Session::Session(Config resolved, Catalog trained, const Json& dataset)
    : config(std::move(resolved)), run(start_run(config, {}, true)), data(config, run, std::move(trained), dataset) {}

const sluice_run& Session::with_data() {
  run.data = &data.view();
  return run;
}

const sluice_run& Session::with_model() {
  run.model = &model.view();
  return run;
}

SeamTables Session::defaults() { return default_seams(run, model.plain_forward()); }

std::map<std::string, const Instance*> Session::instances() const {
  std::map<std::string, const Instance*> all = data.instances();
  all["model"] = &model.instance();
  for (const Instance& instance : seams.instances()) all[instance.plugin().name] = &instance;
  for (const Instance* instance : hooks.instances()) all[instance->plugin().name] = instance;
  return all;
}

}  // namespace sluice
