#include "training/attempt.hpp"

#include "config/changes.hpp"
#include "run/reader.hpp"
#include "training/model_files.hpp"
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

/// Where ids are positions, another run's edits fit only while the rows are in that run's order.
void require_rows_in_place(const Session& session, const RunFolder& source, const std::vector<Edit>& edits) {
  const Catalog& catalog = session.data.catalog();
  for (const auto& [dataset, before] : read_fingerprints(source.fingerprint())) {
    if (!session.data.has(dataset) || !catalog.splits.at(dataset).ids.empty()) continue;
    const Split& split = session.data.split(dataset);
    std::set<std::string> moved;
    for (const int64_t index : moved_samples(before, take_fingerprint(*split.source, split.catalog->count)))
      moved.insert(text(index));
    for (const Edit& edit : edits) {
      if (catalog.dataset_of(edit.split) != dataset || !moved.contains(edit.sample)) continue;
      throw BadInput(session.config.origin.place("edits"), ": ", source.path, " knows samples by position, and row ",
                     edit.sample,
                     " is now another one; put the rows back in their order, or train on the copy that "
                     "sluice export --dataset makes");
    }
  }
}

/// A box may be known by its line or place in a file, so another run's edits fit only photos with that run's boxes.
void require_boxes_in_place(const Session& session, const RunFolder& source, const std::vector<Edit>& edits) {
  const Catalog& catalog = session.data.catalog();
  const Fingerprints then = read_fingerprints(source.fingerprint());
  const Catalog theirs = RunReader(source.path).catalog();
  Editor here(catalog);
  Editor there(theirs);
  std::map<std::string, Fingerprint> now;
  for (const Edit& edit : edits) {
    if (edit.instance.empty() && edit.action != "add") continue;
    const auto [split, index] = here.find_sample(as_cells(edit));
    const std::string dataset = catalog.dataset_of(split);
    const int64_t old_index = there.find_sample(as_cells(edit)).index;
    if (!then.contains(dataset) || old_index >= std::ssize(then.at(dataset).samples)) continue;
    const Split& own = session.data.split(dataset);
    if (!now.contains(dataset)) now[dataset] = take_fingerprint(*own.source, own.catalog->count);
    const uint32_t before = then.at(dataset).samples[old_index].target;
    const uint32_t after = now[dataset].samples.at(index).target;
    if (before == 0 || after == 0 || before == after) continue;
    throw BadInput(
        session.config.origin.place("edits"), ": ", source.path, " edited the boxes of ", edit.sample,
        ", which now has others; a copy from sluice export --dataset has the edits in it, so --set edits=null");
  }
}

/// The checkpoints of 1.0 do not say how many steps the schedule was spread over, but the last attempt's config does.
void recall_plan(const Session& session, const RunFolder& folder, TrainingState& state) {
  Position& at = state.position;
  if (at.plan.steps > 0 || at.step == 0) return;
  const Attempt last = read_attempts(folder.attempts()).back();
  const Pace pace = pace_of(last.config, last.ranks);
  at.plan.epochs = pace.epochs;
  at.plan.steps =
      at.epoch_first_step + ((pace.epochs - at.epoch) * steps_per_epoch(session, state, pace.samples_per_step));
}

}  // namespace

Json Destination::begun_config() const {
  return resume && folder.holds_run() ? read_attempts(folder.attempts()).back().config : Json();
}

std::unique_ptr<Session> open_session(Config config, const Placement& placement, const Destination& destination) {
  config.run_folder = fs::absolute(destination.folder.path);
  if (!destination.resume || !destination.folder.holds_run())
    return std::make_unique<Session>(std::move(config), placement);
  const Attempt last = read_attempts(destination.folder.attempts()).back();
  changed_settings(last.config, config);
  if (!destination.accept_changed_model) require_same_model(config.settings.model, last);
  return std::make_unique<Session>(std::move(config), placement, read_catalog(destination.folder.catalog()));
}

std::vector<Edit> initial_edits(const Session& session) {
  const std::optional<fs::path>& source = session.settings.edits;
  if (!source) return {};
  std::vector<Edit> edits = import_edits(*source, session.data.catalog());
  if (!fs::is_directory(*source)) return edits;
  require_rows_in_place(session, {*source}, edits);
  if (session.data.catalog().labels.task().has_boxes()) require_boxes_in_place(session, {*source}, edits);
  return edits;
}

int64_t steps_per_epoch(const Session& session, TrainingState& state, int64_t samples_per_step) {
  const SplitCatalog& split = session.data.catalog().train();
  const int64_t samples = split.size() - std::ssize(left_out_of(split, state.curations["train"]));
  return (samples + samples_per_step - 1) / samples_per_step;
}

void begin_attempt(const Session& session, Ranks& ranks, const Destination& destination, RunWriter& run,
                   DataWatch& watch, TrainingState& state) {
  const RunFolder& folder = run.folder();
  std::vector<Edit> first_edits;
  if (!session.has_begun) {  // bad input is refused before anything is made
    load_initial_weights(session);
    first_edits = initial_edits(session);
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
      point = run.recover();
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
                    .model_hash = hash_of_model(session.settings.model),
                    .weighs_classes = session.settings.loss.has_class_weights()};
    if (session.has_begun) {
      describe_changes(session, earlier.back(), changed_data, attempt);
      watch.store(at.step);
    } else {
      run.set_up(session.data.catalog(), first_edits);
      watch.take_fingerprints();
    }
    return text(run.begin(std::move(attempt)));
  });
  if (session.has_begun && session.data.has("val"))
    state.validation_changed_at =
        read_fingerprints(folder.fingerprint())[session.data.catalog().dataset_of("val")].changed_at;
  run.open_rows(std::stoll(number), ranks.rank(), session.seams.flush);
}

}  // namespace sluice
