// From opinions about labels to the odds that they are wrong, and from those to flags.
#pragma once

#include "tasks/classification/label_noise.hpp"
#include "tasks/ranking.hpp"

namespace sluice {

struct Opinions {
  std::vector<Shares> shares;  ///< by position in the dataset
  /// The share of wrong labels is at least this many times that among the surest samples. People get those wrong less
  /// often than others, and a model that memorizes is surest of those that it agrees with.
  double understatement = 0;
  /// A direct measurement, which overrules that where the two differ by more than chance.
  std::optional<ErrorRate> among_twins;
};

/// For the opinions of a model that is that far into memorizing.
double understatement_after(double memorized);
/// For opinions that were formed without the sample's own label.
constexpr double understatement_out_of_sample = 1.5;

struct Verdicts {
  std::vector<LabelNoise::Verdict> samples;  ///< with the odds NaN for one that was not judged
  bool model_has_learnt = false;
};

Verdicts judge_labels(const Opinions& opinions, int64_t classes);

/// How many of the likeliest errors to flag, for the best expected F1. `chances` must be in descending order.
size_t best_cut(const std::vector<double>& chances);

struct Grounds {
  bool model_has_learnt;
  int32_t most_rows;  ///< the longest history
  bool has_embeddings = false;
};

/// Sorts suspects whose scores are log-odds. Then it flags them up to the best cut, or says why there is no verdict.
void flag_by_log_odds(Ranking& ranking, const Grounds& grounds);

}  // namespace sluice
