// From the odds that labels are wrong to flags.
#pragma once

#include <cmath>

#include "tasks/ranking.hpp"

namespace sluice {

inline double probability_at(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

/// What must be added to all log-odds, so that that share of the labels is expected to be wrong.
double shift_for(const std::vector<double>& log_odds, double share);

/// How many of the likeliest errors to flag, for the best expected F1. `probabilities` must be in descending order.
size_t best_cut(const std::vector<double>& probabilities);

/// `log_odds` are those of each suggestion against its label. Returns what they must exceed to be taken unseen, where
/// that share of the labels is seen to be wrong.
double least_accepted(std::vector<double> log_odds, double wrong_share);

/// What a verdict rests on.
struct Grounds {
  bool is_informative = true;  ///< the evidence predicts the labels better than chance
  bool is_brief = false;       ///< it is only a model's word, from its first epochs
};

/// A history with fewer rows is brief.
constexpr int32_t least_rows_of_history = 3;

/// Sorts suspects whose scores are log-odds, and gives a probability to those that have none. Then it flags them up to
/// the best cut, or says why there is no verdict.
void flag_by_log_odds(Ranking& ranking, const Grounds& grounds);

}  // namespace sluice
