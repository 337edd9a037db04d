// How likely each label is wrong, under an estimate of which classes get mistaken for which.
#pragma once

#include "tasks/classification/history.hpp"

namespace sluice {

class LabelNoise {
 public:
  struct Verdict {
    double log_odds;    ///< that the label is wrong
    int32_t suggested;  ///< the likeliest other class, or -1
  };

  LabelNoise(const std::vector<ClassHistory>& histories, int64_t classes);
  Verdict judge(const ClassHistory& history) const;

 private:
  using Pair = std::pair<int32_t, int32_t>;

  /// The chance that a sample of the class `truth` has the label `given`.
  double rate(int32_t truth, int32_t given) const;

  /// For the pairs that stand out. All others share one rate, which is far less noisy than their own counts.
  std::map<Pair, double> rates_;
  double background_ = 0;
  double power_ = 1;
  std::vector<double> kept_;  ///< rate(c, c)
};

/// How many of the likeliest errors to flag, for the best expected F1. `chances` must be in descending order.
size_t best_cut(const std::vector<double>& chances);
/// Sorts suspects whose scores are log-odds, and flags them up to the best cut.
void flag_by_log_odds(Ranking& ranking);
/// `most_rows` is the longest history.
void warn_if_too_few_rows(int32_t most_rows);

}  // namespace sluice
