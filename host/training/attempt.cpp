#include "training/attempt.hpp"

#include "config/changes.hpp"
#include "files/digest.hpp"
#include "run/written_edits.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

void require_room_to_go_on(const Config& config, const Position& at) {
  const Settings& settings = config.settings;
  if (settings.epochs < at.epoch + (at.cursor > 0 ? 1 : 0))
    throw BadInput(config.origin.place("epochs"), ": the run is already past ", settings.epochs, " epochs; raise it");
  if (settings.max_steps && *settings.max_steps < at.step)
    throw BadInput(config.origin.place("max_steps"), ": the run is already at step ", at.step, "; raise or remove it");
}

void describe_changes(const Session& session, const Attempt& last, const std::string& changed_data, Attempt& attempt) {
  attempt.changes = changed_settings(last.config, session.config);
  if (last.ranks != attempt.ranks)
    attempt.changes.push_back({{"key", "ranks"}, {"from", last.ranks}, {"to", attempt.ranks}});
  for (const Json& change : attempt.changes)
    info(change["key"].get<std::string>(), " changes at step ", attempt.step, " to ", shown(change["to"]));
  if (last.model_hash != 0 && last.model_hash != attempt.model_hash)
    attempt.changes.push_back({{"key", "model"}, {"from", nullptr}, {"to", "its file has changed"}});
  if (!changed_data.empty()) attempt.changes.push_back({{"key", "data"}, {"from", nullptr}, {"to", changed_data}});
}

Provenance trace_datasets(const Session& session, bool at_any_cost = false) {
  Provenance traced;
  for (const std::string& name : session.data.catalog().datasets()) {
    const Split& split = session.data.split(name);
    traced.datasets[name] =
        trace_dataset(session.settings.data.dataset(name), *split.source, split.catalog->count, at_any_cost);
  }
  return traced;
}

SampleKeys keys_of(const Data& data, const Provenance& provenance) {
  return {data.catalog(), fingerprints_of(data), provenance};
}

/// The checkpoints of 1.0 do not say how many steps the schedule was spread over, but the last attempt's config does.
void recall_plan(const Session& session, const RunFolder& folder, TrainingState& state) {
  Position& at = state.position;
  if (at.plan.steps > 0 || at.step == 0) return;
  const Attempt last = read_attempts(folder.attempts()).back();
  const int64_t batch_size = last.config.at("data").at("batch_size");
  const int64_t samples_per_step = batch_size * last.config.at("accumulate").get<int64_t>() * last.ranks;
  const std::vector<int64_t> order = members_of(session.data.catalog().train());
  at.plan.epochs = last.config.at("epochs");
  at.plan.steps =
      at.epoch_first_step + ((at.plan.epochs - at.epoch) * steps_per_epoch(session, state, order, samples_per_step));
}

/// Of the files that the model's options name. 0 if they name none.
uint64_t hash_of_model(const PluginChoice& model) {
  uint64_t hash = 0;
  for (const Option& option : model.plugin->declared_options) {
    const auto* path = std::get_if<std::string>(&model.options.at(option.name));
    if (option.type == SLUICE_VALUE_PATH && path != nullptr && fs::is_regular_file(*path))
      hash = hash_of(option.name, hash ^ hash_of_file(*path));
  }
  return hash;
}

}  // namespace

Json Destination::begun_config() const {
  return resume && folder.holds_run() ? read_attempts(folder.attempts()).back().config : Json();
}

std::unique_ptr<Session> open_session(Config config, const Placement& placement, const Destination& destination,
                                      const JoinRanks& join) {
  config.run_folder = fs::absolute(destination.folder.path);
  if (!destination.resume || !destination.folder.holds_run())
    return std::make_unique<Session>(std::move(config), placement, std::nullopt, join);
  const Attempt last = read_attempts(destination.folder.attempts()).back();
  changed_settings(last.config, config);
  if (!destination.accept_changed_model) require_same_model(config.settings.model, last);
  return std::make_unique<Session>(std::move(config), placement, read_catalog(destination.folder.catalog()));
}

std::vector<Edit> initial_edits(const Session& session) {
  const std::optional<fs::path>& source = session.settings.edits;
  if (!source) return {};
  const Catalog& catalog = session.data.catalog();
  const auto label = [&](const std::string& split, int64_t index) {
    return label_in_data(*session.data.split(split).source, index, catalog.labels);
  };
  return carry_over(fs::is_directory(*source) ? edits_of_run(RunReader(*source)) : read_edits_file(*source, catalog),
                    {.catalog = catalog,
                     .keys = [&] { return keys_of(session.data, trace_datasets(session, true)); },
                     .label = label,
                     .is_of_a_new_run = true});
}

int64_t steps_per_epoch(const Session& session, TrainingState& state, const std::vector<int64_t>& order,
                        int64_t samples_per_step) {
  const std::unordered_set<int64_t> left_out = left_out_of(session.data.catalog().train(), state.curations["train"]);
  const int64_t samples = std::ranges::count_if(order, [&](int64_t index) { return !left_out.contains(index); });
  return (samples + samples_per_step - 1) / samples_per_step;
}

void begin_attempt(const Session& session, Ranks& ranks, const Destination& destination, RunWriter& run,
                   DataWatch& watch, TrainingState& state) {
  const RunFolder& folder = run.folder();
  std::vector<Edit> first_edits;
  if (!session.has_begun) {  // bad input is refused before anything is made
    load_initial_weights(session);
    first_edits = initial_edits(session);
    ranks.on_leader([&] {
      watch.take_fingerprints();
      return "";
    });
  }

  // Only the leader fills these in.
  std::vector<Attempt> earlier;
  std::string changed_data;
  ResumePoint point;
  const std::string checkpoint = ranks.on_leader([&] {
    earlier = run.claim(destination.resume);
    if (earlier.empty() == session.has_begun)
      throw BadInput(folder.path, ": another process has changed it just now; run the command again");
    if (session.has_begun) {
      changed_data = watch.compare(destination.accept_changed_data);
      EditLog(folder).count();  // refuses lost entries
      point = recover(folder);
    }
    return point.checkpoint.filename();
  });

  Position& at = state.position;
  if (checkpoint.empty()) {
    if (ranks.leads() && session.has_begun) load_initial_weights(session);
    ranks.broadcast(session.model.tensors_with({SLUICE_TRAINABLE, SLUICE_FROZEN, SLUICE_BUFFER, SLUICE_TRANSIENT}));
  } else {
    restore_checkpoint(session, state, folder.checkpoints() / checkpoint);
    at.rows = Json::parse(ranks.broadcast(dump(point.kept_rows)));
    require_room_to_go_on(session.config, at);
    info("resuming from step ", at.step);
    EditLog(folder).apply(0, at.edit_entries, session.data.catalog(), state.curations);
    recall_plan(session, folder, state);
    ranks.wait_for_all();  // to have read what the leader is about to change
  }

  const std::string number = ranks.on_leader([&] {
    Attempt attempt{.step = at.step,
                    .ranks = ranks.count(),
                    .kept_rows = at.rows,
                    .config = session.config.resolved,
                    .model_hash = hash_of_model(session.settings.model)};
    if (session.has_begun) {
      describe_changes(session, earlier.back(), changed_data, attempt);
    } else {
      run.set_up(session.data.catalog(), first_edits);
    }
    watch.store(at.step);
    Provenance provenance = trace_datasets(session);
    provenance.seal = seal_of(folder, attempt.config);
    write_provenance(folder, provenance);
    return text(run.begin(std::move(attempt)));
  });
  if (session.has_begun && session.data.has("val"))
    state.validation_changed_at =
        read_fingerprints(folder.fingerprint())[session.data.catalog().dataset_of("val")].changed_at;
  run.open_rows(std::stoll(number), ranks.rank(), session.seams.flush);
}

void require_same_model(const PluginChoice& model, const Attempt& last) {
  if (last.model_hash == 0) return;
  if (const uint64_t now = hash_of_model(model); now == 0 || now == last.model_hash)
    return;  // the plugin names a lost file
  throw BadInput(
      model.place,
      ": its file has changed since the run used it. Put the earlier file back, or add --accept-changed-model "
      "to load the run's weights into the model as it is now");
}

}  // namespace sluice
