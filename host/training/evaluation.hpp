// Passes over a split without learning.
#pragma once

#include <functional>

#include "ranks/ranks.hpp"
#include "training/session.hpp"

namespace sluice {

struct Evaluation {
  /// Over all ranks: the loss, the task's figures, and then those of signals. Empty if nothing has a label.
  Measured measured;
  /// The ids of the samples whose loss is not finite.
  std::vector<std::string> not_finite;
  /// The signal that has cut the pass short on any rank, so that nothing is measured; else 0.
  int stop_signal = 0;
};

/// Runs the model over `split`, emitting events as it goes, and calls `after_batch` for each batch.
Evaluation evaluate(Session& session, Ranks& ranks, const Split& split, const Curation& curation, int64_t epoch,
                    int64_t step, const std::function<void(const Batch&, const Outputs&)>& after_batch,
                    bool stops_on_signal = false);

}  // namespace sluice
