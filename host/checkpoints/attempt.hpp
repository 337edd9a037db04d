// An attempt is one start of a run: the first, or a resume. Starting one is the only time the folder is set up.
#pragma once

#include "checkpoints/checkpoint.hpp"

namespace sluice {

/// What the config's "weights" and "edits" give a run at its start.
void load_initial_weights(const Session& session);
std::vector<Edit> initial_edits(const Session& session);

/// Refuses an --out that the run would overwrite. It changes nothing.
void require_usable_folder(const RunFolder& folder, bool resume);

/// The settings in which `after` differs, each with "key", "from" and "to". Refuses one that cannot take effect.
Json changed_settings(const Json& before, const Config& after);

class Attempt {
 public:
  /// Locks the folder, restores `state` from the newest checkpoint if there is a run, and records the new attempt.
  Attempt(const RunFolder& folder, bool resume, RunState& state, Ranks& ranks);
  int64_t number() const { return std::ssize(log_); }
  /// Every setting that has changed on any resume, with the step at which it did.
  Json changes() const;

 private:
  fs::path open(const RunFolder& folder, bool resume, const Session& session);
  void record(const RunFolder& folder, const RunState& state, int rank_count);

  std::unique_ptr<RunLock> lock_;
  Json log_ = Json::array();
  Json changes_ = Json::array();
  std::vector<Edit> first_edits_;
};

}  // namespace sluice
