// Starting a run, or going on with one.
#pragma once

#include "training/checkpoint.hpp"
#include "training/data_watch.hpp"

namespace sluice {

struct Destination {
  RunFolder folder;
  bool resume = false;
  bool accept_changed_data = false;
  bool accept_changed_model = false;

  /// That of the last attempt, if the folder holds a run to resume; else null.
  Json begun_config() const;
};

/// A session for a new run or, if the folder holds one to resume, for that. Refuses a setting that cannot change.
std::unique_ptr<Session> open_session(Config config, const Placement& placement, const Destination& destination,
                                      const JoinRanks& join = {});

/// Refuses a model whose file has been replaced. Another file may compute something else with the same weights, or be
/// the same module exported again. Only the user can tell.
void require_same_model(const PluginChoice& model, const Attempt& last);

/// What the config's "edits" give a run at its start.
std::vector<Edit> initial_edits(const Session& session);

/// Claims the folder, brings `state` to the newest point that the run can go on from, and records the new attempt.
/// Every rank calls it, and can then write rows.
void begin_attempt(const Session& session, Ranks& ranks, const Destination& destination, RunWriter& run,
                   DataWatch& watch, TrainingState& state);

/// How many steps a pass over `order` takes with the edits in `state`.
int64_t steps_per_epoch(const Session& session, TrainingState& state, const std::vector<int64_t>& order,
                        int64_t samples_per_step);

}  // namespace sluice
