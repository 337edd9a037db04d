#include "tasks/classification/suspects.hpp"

#include <memory>

#include "tasks/classification/in_sample.hpp"
#include "tasks/classification/out_of_sample.hpp"
#include "tasks/loss_ranking.hpp"
#include "tasks/noise/flags.hpp"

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

Ranking rank_by_noise(const Evidence& evidence, const ClassHistories& histories) {
  std::optional<Verdicts> by_embeddings;
  if (const auto predictions = predict_from_embeddings(evidence, histories))
    by_embeddings = judge_out_of_sample(*predictions, evidence.labelling.class_count(), evidence.count);
  const auto has_embedding = [&](int64_t index) {
    return by_embeddings && !std::isnan(by_embeddings->samples[index].log_odds);
  };
  std::optional<Verdicts> by_histories;
  Ranking ranking;
  ranking.suspects.reserve(evidence.candidates.size());
  for (const int64_t index : evidence.candidates) {
    const ClassHistory& history = histories.samples[index];
    Verdict verdict;
    if (!history.empty()) {
      if (!has_embedding(index) && !by_histories) by_histories = judge_in_sample(evidence, histories);
      verdict = (has_embedding(index) ? by_embeddings : by_histories)->samples[index];
    }
    ranking.suspects.push_back({.index = index,
                                .label = history.label(),
                                .suggested = verdict.suggested,
                                .score = verdict.log_odds,
                                .probability = verdict.probability,
                                .is_acceptable = verdict.is_acceptable});
  }
  const std::optional<Verdicts>& chief = by_embeddings ? by_embeddings : by_histories;
  const int32_t most_rows = std::ranges::max(histories.samples, {}, &ClassHistory::rows).rows();
  ranking.is_of_outcomes = chief && chief->are_outcomes;
  flag_by_log_odds(ranking, {.is_informative = chief && chief->is_informative,
                             .is_brief = !by_embeddings && most_rows < least_rows_of_history});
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
