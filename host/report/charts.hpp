// The numbers behind the report's charts. Their size does not grow with the run's.
#pragma once

#include "files/json.hpp"
#include "tasks/ranking.hpp"

namespace sluice {

/// [step, mean loss] for a few hundred stretches of the run.
Json loss_curve(const Rows& store);
/// The same for each metric that a signal has recorded in training, up to a few hundred.
Json metric_curves(const Rows& store);
/// [step, accuracy] for each epoch of training.
Json accuracy_curve(const Rows& store);
/// Labels against predictions in the last epoch, of validation if there is one. Null without `classification`.
Json confusion_matrix(const Rows& store, const Labelling& labelling);
/// [variability, confidence, label, flagged] in thousandths, for an even share of the samples, if the ranking has
/// those.
Json data_map(const Ranking& ranking);

/// With four significant digits, which keeps the page small.
Json rounded(double value);

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    if (std::isnan(value)) return;
    sum += value;
    ++count;
  }
  Json value() const { return rounded(sum / count); }
};

/// For some suspects, the means of some columns in a few dozen stretches of epochs.
class Trails {
 public:
  Trails(const Rows& store, const std::string& table, const std::vector<Suspect>& suspects,
         std::vector<std::string> columns);
  /// Empty for any other column.
  Json of(const Suspect& suspect, const std::string& column) const;

 private:
  std::vector<std::string> columns_;
  int64_t points_ = 0;
  /// By sample and instance: each column's points in turn.
  std::map<std::pair<int64_t, std::optional<int64_t>>, std::vector<Mean>> means_;
};

}  // namespace sluice
