// Checkpoints: everything that shapes a run's future, in one checksummed safetensors file.
#pragma once

#include "files/safetensors.hpp"
#include "ranks/ranks.hpp"
#include "training/optimizer.hpp"
#include "training/position.hpp"
#include "training/session.hpp"

namespace sluice {

/// What a checkpoint is taken of, and restored into.
struct RunState {
  Session& session;
  Optimizer optimizer{session.config, session.model, session.seams.optimizer};
  Position position{};
  std::map<std::string, Tensor> best_weights{};
};

/// All ranks call it; the leader writes, and then removes all but the newest `keep`.
void save_checkpoint(const RunState& state, Ranks& ranks, const RunFolder& folder, int64_t keep);
void restore_checkpoint(RunState& state, const fs::path& file);

/// The newest whole checkpoint, or "" if there are none. Damaged ones after it are reported and set aside.
fs::path choose_checkpoint(const RunFolder& folder);

}  // namespace sluice
