// The numbers behind the report's charts. Their size does not grow with the run's.
#pragma once

#include "files/json.hpp"
#include "tasks/ranking.hpp"

namespace sluice {

/// [step, mean loss] for a few hundred stretches of the run.
Json loss_curve(const Rows& store);
/// [step, accuracy] for each epoch of training.
Json accuracy_curve(const Rows& store);
/// Labels against predictions in the last epoch, of validation if there is one. Null without `classification`.
Json confusion_matrix(const Rows& store, const Labelling& labelling);
/// [variability, confidence, label, flagged] in thousandths, for an even share of the samples, if the ranking has
/// those.
Json data_map(const Ranking& ranking);
/// For each suspect, the mean of `column` in a few dozen stretches of epochs.
Json trails(const Rows& store, const std::vector<Suspect>& suspects, const std::string& column);

/// With four significant digits, which keeps the page small.
Json rounded(double value);

}  // namespace sluice
