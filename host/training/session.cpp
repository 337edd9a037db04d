#include "training/session.hpp"

#include <sluice/functions.hpp>

#include "data/block_order.hpp"
#include "libtorch/backend.hpp"
#include "ranks/machine.hpp"

namespace sluice {
namespace {

/// One budget: the ranks share the cores, and loading gets what computing leaves. An accelerator needs only one.
void share_out_threads(const Config& config, const Placement& placement, sluice_run& run) {
  const int cores = usable_cores() * (placement.has_own_cores ? placement.local_count : 1);
  int budget = run.device == cpu ? cores : 1;
  int asked = 0;
  if (const char* variable = std::getenv("OMP_NUM_THREADS");
      variable != nullptr && std::from_chars(variable, variable + std::strlen(variable), asked).ec == std::errc()) {
    budget = std::min(budget, asked * placement.local_count);
  }
  budget = config.settings.threads.value_or(budget);
  if (budget > cores)
    warn(config.origin.place("threads"), ": ", budget, " threads on ", cores, " usable cores will be slow");
  run.compute_threads = std::max(1, budget / placement.local_count);
  run.spare_threads = std::max(0, (cores / placement.local_count) - run.compute_threads);
}

}  // namespace

sluice_run start_run(const Config& config, const Placement& placement, int32_t data_rules, bool predicting) {
  const Settings& settings = config.settings;
  sluice_run run{
      .size = sizeof run,
      .seed = settings.seed,
      .device = within(
          config.origin.place("device"),
          [&] { return backend::find_device(settings.device, placement.has_own_gpus ? 0 : placement.local_rank); }),
      .rank = placement.rank,
      .rank_count = placement.rank_count,
      .predicting = predicting ? 1 : 0,
      .batch_size = settings.data.batch_size,
      .optimizer = settings.optimizer.name.c_str(),
      .data_rules = data_rules,
      .folder = config.run_folder.empty() ? nullptr : config.run_folder.c_str(),
      .distrusts_config = config.is_distrusted ? 1 : 0};
  share_out_threads(config, placement, run);
  backend::start_compute(run.device, run.compute_threads);
  backend::set_arithmetic(run.device, settings.deterministic, settings.tf32);
  run.has_bfloat16 = backend::has_bfloat16(run.device) ? 1 : 0;
  backend::seed(run.device, run.seed);
  return run;
}

Session::Session(Config resolved, const Placement& placement, std::optional<Catalog> begun, const JoinRanks& join)
    : config(std::move(resolved)),
      has_begun(begun.has_value()),
      run(start_run(config, placement, begun ? begun->data_rules : SLUICE_DATA_RULES)),
      data(settings.data, run, std::move(begun), join) {
  if (settings.loss.standardize || (settings.loss.may_standardize && standardizes_by_default()))
    within(config.origin.place("loss.standardize"), [&] { standardize(); });
  for (const PluginChoice& choice : settings.loss.plugins) losses.add(choice, run, data, standardized.has_value());
  if (const std::optional<PluginChoice>& choice = settings.data.sampler)
    within(choice->place, [&] { sampler.emplace(*choice, run, *data.split("train").source); });
  // Ranks start from the same weights, but must not drop out the same units.
  if (run.rank > 0) backend::seed(run.device, Random(run.seed).fork(dropping_out).fork(run.rank).next());
  // One that has given way must not be stored as if it had been named.
  for (const OptimizationReport& report : seams.reports()) {
    const auto is_this = [&](const Instance& kept) { return report.name == kept.plugin().name; };
    if (std::ranges::none_of(seams.instances(), is_this)) config.remove_optimization(report.name);
  }
  for (const std::string& name : listeners.unsuited()) config.remove_signal(name);
}

Session::Session(Config resolved, PredictionData prediction)
    : config(std::move(resolved)),
      run(start_run(config, {}, prediction.trained.data_rules, true)),
      data(settings.data, run, std::move(prediction)) {}

std::unique_ptr<Loader> Session::load(const Split& split, const std::vector<int64_t>& order, int64_t cursor,
                                      int64_t epoch, const Curation& curation) const {
  // A single rank's shuffled batches go by lanes too, so that its rows are those of several.
  const bool by_lanes = (run.rank_count > 1 || (split.is_training() && settings.data.shuffle)) &&
                        may_rank_keep_to_its_lanes(*split.source, order, run.rank_count);
  Plan plan(order, cursor, split.is_predicted() ? curation.discarded : left_out_of(*split.catalog, curation), run,
            by_lanes);
  return std::make_unique<Loader>(data, split, std::move(plan), epoch, curation, seams, run.device);
}

Session::Pass Session::forward(const Batch& batch, bool training, bool watched) {
  const Tensor targets = batch[SLUICE_TARGETS];
  Batch changed;
  if (standardized && targets) {
    for (int slot = 0; slot < SLUICE_BATCH_SLOTS; ++slot) set_slot(changed, slot, batch[slot]);
    set_slot(changed, SLUICE_TARGETS, standardized->for_model(targets));
  }
  const Batch& given = standardized && targets ? changed : batch;
  Pass pass{model.forward(seams.forward, given, training, watched ? &listeners : nullptr)};
  pass.to_minimize = training ? losses.compute(given, pass.outputs) : CountedLosses{pass.outputs["loss"], {}};
  if (standardized) standardized->to_own_units(pass.outputs, targets);
  return pass;
}

Tensor Session::positions_in(const Batch& batch) const {
  if (!data.catalog().labels.task().counts_positions()) return {};
  return to(sum(call<"aten::ne.Scalar">(batch[SLUICE_TARGETS], int64_t{SLUICE_NO_LABEL}), 1), SLUICE_FLOAT32);
}

const std::optional<OutputLayer>& Session::output_layer() const {
  if (!std::exchange(has_sought_output_layer_, true)) output_layer_ = OutputLayer::find(data, model, run);
  return output_layer_;
}

bool Session::can_standardize() const {
  return data.catalog().labels.classes.empty() && std::string_view(model.view().table->loss) == "squared_error";
}

bool Session::standardizes_by_default() {
  const Labelling& labelling = data.catalog().labels;
  if (!can_standardize()) return false;
  if (has_begun) return !labelling.sums.empty();
  const auto starts_standardized = [&] {
    return settings.weights && read_safetensors(settings.weights->path).metadata.contains("label_mean");
  };
  if (!output_layer() && !within(config.origin.place("weights"), starts_standardized)) return false;
  if (const Tensor targets = data.training_targets(samples_for_scale))
    data.set_label_sums(sum_winsorized_moments(targets));
  return !labelling.sums.empty();
}

void Session::standardize() {
  const Labelling& labelling = data.catalog().labels;
  if (!labelling.classes.empty()) throw BadInput("does not apply to ", labelling.task().name(), "; remove it");
  if (!can_standardize()) {
    throw BadInput(R"(applies to the loss "squared_error", but the model's is ")", model.view().table->loss,
                   "\"; remove it, or build it into the model's own loss");
  }
  data.sum_labels();
  if (!std::ranges::all_of(labelling.sums, [](double total) { return std::isfinite(total); }))
    throw BadInput("some labels are not finite; name them in the dataset's ignore_label");
  standardized.emplace(LabelScale::of(labelling.sums), labelling, run.device);
}

const sluice_run& Session::with_data() {
  run.data = &data.view();
  return run;
}

const sluice_run& Session::with_model() {
  run.model = &model.view();
  return run;
}

std::map<std::string, const Instance*> Session::instances() const {
  std::map<std::string, const Instance*> all = data.instances();
  for (const Instance* instance : losses.instances()) all[instance->label()] = instance;
  if (sampler) all[sampler->instance().label()] = &sampler->instance();
  all["model"] = &model.instance();
  for (const Instance& instance : seams.instances()) all[instance.plugin().name] = &instance;
  // A listener may be listed once for each file, and a resume may add or remove any of them.
  const std::vector<const Instance*> listening = listeners.instances();
  size_t next = 0;
  for (const auto* choices : {&settings.signals, &settings.loggers}) {
    for (const PluginChoice& choice : *choices) {
      std::string key = choice.plugin->name;
      const auto option = choice.options.find("path");
      if (const auto* path = option != choice.options.end() ? std::get_if<std::string>(&option->second) : nullptr)
        key += '/' + fs::path(*path).filename().string();
      all[key] = listening.at(next++);
    }
  }
  return all;
}

}  // namespace sluice
