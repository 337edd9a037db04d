#include "tasks/classification/suspects.hpp"

#include <memory>

#include "tasks/classification/second_opinion.hpp"
#include "tasks/classification/verdicts.hpp"
#include "tasks/loss_ranking.hpp"

namespace sluice {
namespace {

struct Score {
  const char* name;
  double (ClassHistory::*of)() const;
  double direction;  ///< -1 if a low value is suspect
};

constexpr std::array class_scores{
    Score{"aum", &ClassHistory::margin, -1}, Score{"confidence", &ClassHistory::confidence, -1},
    Score{"variability", &ClassHistory::variability, 1}, Score{"forgetting", &ClassHistory::forgetting, 1},
    Score{"el2n", &ClassHistory::el2n, 1}};

Opinions opinions_in(const ClassHistories& histories, const Evidence& evidence) {
  Opinions opinions{.understatement = evidence.is_trained_on() ? understatement_after(histories.memorized)
                                                               : understatement_out_of_sample};
  for (const ClassHistory& history : histories.samples) opinions.shares.push_back(history.mean_shares());
  return opinions;
}

/// From 1 down to 0, where the embeddings explain the labels far worse than the model does. Memorizing alone makes the
/// model look up to about twice as good, except on a small set: that it learns by heart at once, whatever the labels.
double trust_in(const SecondOpinion& second, const Opinions& first, const Evidence& evidence) {
  constexpr double small_set = 2000;
  const double least = evidence.is_trained_on() ? 2 - (static_cast<double>(evidence.candidates.size()) / small_set) : 0;
  double ours = 3;  // a few made-up disagreements steady the ratio
  double theirs = 3;
  for (size_t index = 0; index < first.shares.size(); ++index) {
    if (!is_judged(second.shares[index])) continue;
    ours += disagrees(first.shares[index]) ? 1 : 0;
    theirs += disagrees(second.shares[index]) ? 1 : 0;
  }
  return std::clamp(std::max(least, 3 - (theirs / ours)), 0.0, 1.0);
}

/// A model is the better judge the more it has seen before it began to memorize.
double weight_of_second_opinion(const ClassHistories& histories, const Evidence& evidence) {
  constexpr double rows_for_half = 70'000;
  constexpr double most_epochs = 4;
  const auto samples = static_cast<double>(evidence.candidates.size());
  const auto trained = static_cast<double>((evidence.training ? *evidence.training : evidence).candidates.size());
  const double seen = trained * std::min(histories.telling_rows / samples, most_epochs);
  return 1 / (1 + std::pow(seen / rows_for_half, 2));
}

void blend_in(Opinions& opinions, const SecondOpinion& second, double full_weight, double trust) {
  const double weight = trust * full_weight;
  for (size_t index = 0; index < second.shares.size(); ++index) {
    if (!is_judged(second.shares[index])) continue;
    MeanShares blend;
    blend.add(second.shares[index], static_cast<float>(weight));
    blend.add(opinions.shares[index], static_cast<float>(1 - weight));
    opinions.shares[index] = blend.get();
  }
  opinions.understatement = std::lerp(opinions.understatement, understatement_out_of_sample, weight);
  if (trust > 0.5) opinions.among_twins = second.among_twins;
}

Ranking rank_by_noise(const Evidence& evidence, const ClassHistories& histories) {
  Opinions opinions = opinions_in(histories, evidence);
  const std::optional<SecondOpinion> second = judge_by_embeddings(evidence, histories);
  if (second)
    blend_in(opinions, *second, weight_of_second_opinion(histories, evidence), trust_in(*second, opinions, evidence));
  const Verdicts verdicts = judge_labels(opinions, evidence.labelling.class_count());
  Ranking ranking;
  ranking.suspects.reserve(evidence.candidates.size());
  for (const int64_t index : evidence.candidates) {
    const auto [log_odds, suggested] = verdicts.samples[index];
    ranking.suspects.push_back(
        {.index = index, .label = histories.samples[index].label(), .suggested = suggested, .score = log_odds});
  }
  flag_by_log_odds(ranking, {.model_has_learnt = verdicts.model_has_learnt,
                             .most_rows = std::ranges::max(histories.samples, {}, &ClassHistory::rows).rows(),
                             .has_embeddings = second.has_value()});
  return ranking;
}

}  // namespace

std::vector<std::string> class_score_names() {
  std::vector<std::string> names(class_scores.size());
  std::ranges::transform(class_scores, names.begin(), &Score::name);
  return names;
}

Ranking rank_labels(const Evidence& evidence, const RankingRequest& request) {
  const auto histories = std::make_shared<const ClassHistories>(read_class_histories(evidence));
  if (histories->samples.empty()) {
    Ranking by_loss = rank_by_loss(evidence, {});
    if (request.score != "loss") by_loss.missing_signal = "classification";
    return by_loss;
  }
  Ranking ranking = rank_by_noise(evidence, *histories);
  ranking.show_classes(evidence.labelling);
  ranking.trail = "confidence";
  ranking.shown_score_meaning = "log-odds that the label is wrong";
  for (const Score& score : class_scores) {
    const auto value = [histories, score](const Suspect& suspect) {
      return (histories->samples[suspect.index].*score.of)();
    };
    ranking.columns.emplace_back(score.name, value);
    if (request.score != score.name) continue;
    for (Suspect& suspect : ranking.suspects) suspect.score = score.direction * value(suspect);
  }
  if (request.score == "loss") score_by_loss(ranking, evidence);
  if (!request.score.empty()) ranking.sort_by_score();
  return ranking;
}

}  // namespace sluice
