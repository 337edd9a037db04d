#include "tasks/classification/suspects.hpp"

#include "tasks/classification/in_sample.hpp"
#include "tasks/classification/out_of_sample.hpp"
#include "tasks/loss_ranking.hpp"
#include "tasks/noise/flags.hpp"

namespace sluice {
namespace {

Ranking rank_by_noise(const Evidence& evidence, const ClassHistories& histories, const PredictClasses& predict) {
  std::optional<Verdicts> by_embeddings;
  if (const auto predictions = predict(evidence, histories))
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

Ranking rank_labels(const Evidence& evidence, const PredictClasses& predict) {
  const ClassHistories histories = read_class_histories(evidence);
  if (histories.samples.empty()) {
    Ranking by_loss = rank_by_loss(evidence);
    by_loss.missing_signal = "classification";
    return by_loss;
  }
  Ranking ranking = rank_by_noise(evidence, histories, predict);
  ranking.show_classes(evidence.labelling);
  ranking.trail = "confidence";
  return ranking;
}

}  // namespace sluice
