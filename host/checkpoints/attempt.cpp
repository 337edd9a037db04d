#include "checkpoints/attempt.hpp"

#include <thread>

#include "curation/log.hpp"
#include "store/reader.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

void collect_changes(const Json& before, const Json& after, const std::string& path, Json& changes) {
  if (before == after) return;
  if (!before.is_object() || !after.is_object()) {
    changes.push_back({{"key", path}, {"from", before}, {"to", after}});
    return;
  }
  for (const auto& item : after.items()) {
    // A key that the stored config lacks came with a later Sluice, or with another choice in this section.
    if (before.contains(item.key()))
      collect_changes(before[item.key()], item.value(), child_of(path, item.key()), changes);
  }
}

/// These shaped what has been learnt and recorded so far, so a new value could not take effect.
bool is_fixed(const std::string& key) {
  return std::ranges::any_of(std::array{"seed", "model", "data.train", "data.val", "data.shuffle", "data.transforms",
                                        "optimizer.name", "weights", "edits", "monitor"},
                             [&](const char* fixed) { return key == fixed || key.starts_with(text(fixed, '.')); });
}

/// A model's or a dataset's files may move. What they hold is checked against the checkpoint and the catalog.
bool names_a_plugins_file(const Config& config, const std::string& key) {
  const Json::json_pointer owner = pointer_to(parent_of(key));
  if (!config.values.contains(owner / "plugin")) return false;
  return std::ranges::any_of(config.plugin(config.values[owner]).declared_options, [&](const Option& option) {
    return option.type == SLUICE_VALUE_PATH && option.name == last_key_of(key);
  });
}

/// Ranks write into one folder, which on several machines must be on a file system that they share.
void require_shared_folder(const RunFolder& folder, int64_t attempt) {
  for (int tries = 0; !folder.holds_run() || std::ssize(read_stored_json(folder.attempts()).at("attempts")) != attempt;
       ++tries) {
    if (tries == 60)
      throw BadInput(folder.path, ": is not the folder that rank 0 writes to; give every rank one shared --out");
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace

void load_initial_weights(const Session& session) {
  const Json& weights = session.config["weights"];
  if (weights.is_null()) return;
  within(session.config.origin.place("weights"),
         [&] { load_weights(session.model, weights["path"].get<std::string>(), weights["skip"]); });
}

std::vector<Edit> initial_edits(const Session& session) {
  const Json& source = session.config["edits"];
  return source.is_null() ? std::vector<Edit>() : import_edits(source.get<std::string>(), session.data.catalog());
}

void require_usable_folder(const RunFolder& folder, bool resume) {
  if (fs::exists(folder.path) && !fs::is_directory(folder.path))
    throw BadInput(folder.path, ": is a file; --out must be a folder");
  if (folder.holds_run()) {
    if (!resume)
      throw BadInput(folder.path, ": already holds a run; add --resume to go on with it, or choose another --out");
    return;
  }
  std::vector taken{folder.summary(),      folder.signals(),  folder.weights(),
                    folder.best_weights(), folder.segments(), folder.checkpoints()};
  // With a lock file, the rest is what a run left that was killed while setting up.
  if (!fs::exists(folder.lock()))
    taken.insert(taken.end(), {folder.config(), folder.catalog(), folder.edits(), folder.skipped()});
  for (const fs::path& path : taken) {
    if (fs::exists(path))
      throw BadInput(folder.path, ": holds ", path.filename(), ", which a run would overwrite; choose another --out");
  }
}

Json changed_settings(const Json& before, const Config& after) {
  Json changes = Json::array();
  collect_changes(before, after.values, "", changes);
  for (const Json& change : changes) {
    if (!is_fixed(change["key"]) || names_a_plugins_file(after, change["key"])) continue;
    throw BadInput(after.origin.place(change["key"]), ": cannot change on resume, from ", shown(change["from"]), " to ",
                   shown(change["to"]), "; put it back, or train into a new folder");
  }
  return changes;
}

Attempt::Attempt(const RunFolder& folder, bool resume, RunState& state, Ranks& ranks) {
  const Session& session = state.session;
  if (!folder.holds_run()) {  // bad input is refused before anything is made
    load_initial_weights(session);
    first_edits_ = initial_edits(session);
  }
  const std::string checkpoint = ranks.on_leader([&] { return open(folder, resume, session).filename(); });
  if (checkpoint.empty()) {
    if (ranks.leads() && number() > 0) load_initial_weights(session);
    ranks.broadcast(session.model.tensors_with({SLUICE_TRAINABLE, SLUICE_FROZEN, SLUICE_BUFFER, SLUICE_TRANSIENT}));
  } else {
    restore_checkpoint(state, folder.checkpoints() / checkpoint);
    info("resuming from step ", state.position.step);
  }
  log_ = Json::parse(ranks.on_leader([&] {
    record(folder, state, ranks.count());
    return dump(log_);
  }));
  if (!ranks.leads()) require_shared_folder(folder, number());
}

fs::path Attempt::open(const RunFolder& folder, bool resume, const Session& session) {
  require_usable_folder(folder, resume);
  make_folder(folder.path);
  lock_ = std::make_unique<RunLock>(folder);
  require_usable_folder(folder, resume);  // another process may have got in first
  if (!folder.holds_run()) return {};
  log_ = read_stored_json(folder.attempts()).at("attempts");
  changes_ = changed_settings(log_.back().at("config"), session.config);
  if (const std::string what = Catalog::read(folder).difference_from(session.data.catalog()); !what.empty()) {
    throw BadInput(session.config.origin.place("data"), ": the data has changed since the run began (", what,
                   "); put it back, or train into a new folder. To correct labels, use sluice curate");
  }
  return choose_checkpoint(folder);
}

void Attempt::record(const RunFolder& folder, const RunState& state, int rank_count) {
  const Config& config = state.session.config;
  const Position& at = state.position;
  if (config["epochs"] < at.epoch + (at.cursor > 0 ? 1 : 0)) {
    throw BadInput(config.origin.place("epochs"), ": the run is already past ", dump(config["epochs"]),
                   " epochs; raise it");
  }
  if (!config["max_steps"].is_null() && config["max_steps"] < at.step) {
    throw BadInput(config.origin.place("max_steps"), ": the run is already at step ", at.step, "; raise or remove it");
  }
  if (log_.empty()) {
    state.session.data.catalog().write(folder);
    fs::remove_all(folder.edits());
    if (!first_edits_.empty()) EditLog(folder).append(first_edits_);
  } else {
    const StoreReader store(folder, true);
    for (const auto& [table, rows] : at.rows) {
      if (store.layout(table).rows >= rows) continue;
      throw Error(folder.path, ": committed rows of ", table,
                  " are missing; put back signals.h5 and the segments folder");
    }
    if (log_.back().at("ranks") != rank_count)
      changes_.push_back({{"key", "ranks"}, {"from", log_.back()["ranks"]}, {"to", rank_count}});
  }
  for (const Json& change : changes_)
    info(change["key"].get<std::string>(), " changes at step ", at.step, " to ", shown(change["to"]));
  for (const fs::path& place : {folder.path, folder.segments(), folder.checkpoints()}) remove_temporaries(place);
  log_.push_back({{"attempt", number() + 1},
                  {"step", at.step},
                  {"ranks", rank_count},
                  {"kept_rows", at.rows},
                  {"changes", changes_},
                  {"config", config.values}});
  write_json(folder.config(), config.values);
  write_json(folder.attempts(), {{"format", 1}, {"attempts", log_}});
  make_folder(folder.segments());
  make_folder(folder.checkpoints());
}

Json Attempt::changes() const {
  Json all = Json::array();
  for (const Json& attempt : log_) {
    for (Json change : attempt.at("changes")) {
      change["step"] = attempt.at("step");
      all.push_back(change);
    }
  }
  return all;
}

}  // namespace sluice
