// Passes over a split without learning.
#pragma once

#include <functional>

#include "ranks/ranks.hpp"
#include "training/metrics.hpp"
#include "training/session.hpp"

namespace sluice {

/// Runs the model over `split`, emitting events as it goes, and calls `after_batch` for each batch. Returns the loss
/// and, where there are classes, the accuracy over all ranks; nothing if there are no labels.
Metrics evaluate(Session& session, Ranks& ranks, const Split& split, int64_t epoch, int64_t step,
                 const std::function<void(const Batch&, const Outputs&)>& after_batch);

}  // namespace sluice
