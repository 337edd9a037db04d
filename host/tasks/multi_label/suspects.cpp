#include "tasks/multi_label/suspects.hpp"

#include <memory>

#include "tasks/classification/label_noise.hpp"
#include "tasks/loss_ranking.hpp"
#include "tasks/multi_label/label_sets.hpp"

namespace sluice {
namespace {

/// Row-major: samples, then classes.
struct LabelSets {
  int64_t classes;
  std::vector<uint8_t> given;
  std::vector<float> probability_sums;
  std::vector<int32_t> rows;  ///< of each sample
  std::vector<uint8_t> suggested;
};

LabelSets read_label_sets(const Evidence& evidence) {
  const int64_t classes = evidence.labelling.class_count();
  LabelSets sets{classes, std::vector<uint8_t>(evidence.count * classes), std::vector<float>(evidence.count * classes),
                 std::vector<int32_t>(evidence.count)};
  evidence.rows.scan(evidence.table(), {"index", "labels", "probabilities"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    for (int64_t i = 0; i < rows.rows; ++i) {
      const float* probabilities = rows.at("probabilities").values<float>() + (i * classes);
      if (std::isnan(probabilities[0]) || !evidence.is_current(index[i], step[i])) continue;
      ++sets.rows.at(index[i]);
      std::copy_n(rows.at("labels").values<uint8_t>() + (i * classes), classes, &sets.given[index[i] * classes]);
      for (int64_t c = 0; c < classes; ++c) sets.probability_sums[(index[i] * classes) + c] += probabilities[c];
    }
  });
  sets.suggested = sets.given;
  return sets;
}

std::vector<ClassHistory> histories_of_class(const LabelSets& sets, int64_t c) {
  std::vector<ClassHistory> histories(sets.rows.size());
  for (size_t index = 0; index < histories.size(); ++index) {
    if (sets.rows[index] == 0) continue;
    const int32_t label = sets.given[(index * sets.classes) + c];
    const float applies = sets.probability_sums[(index * sets.classes) + c] / static_cast<float>(sets.rows[index]);
    const float confidence = label == 1 ? applies : 1 - applies;
    histories[index].add({.own = {label, confidence},
                          .rivals = {Share{1 - label, 1 - confidence}, Share{}},
                          .is_right = confidence > 0.5F});
  }
  return histories;
}

/// Returns each sample's log-odds for its most doubtful class. The suggestion turns that class around, and every other
/// that is more likely wrong than right.
std::vector<double> judge_each_class(LabelSets& sets) {
  std::vector<double> highest(sets.rows.size(), NAN);
  std::vector<int64_t> most_doubtful(sets.rows.size());
  for (int64_t c = 0; c < sets.classes; ++c) {
    const std::vector<ClassHistory> histories = histories_of_class(sets, c);
    const LabelNoise noise(histories, 2);
    for (size_t index = 0; index < histories.size(); ++index) {
      if (histories[index].empty()) continue;
      const double log_odds = noise.judge(histories[index]).log_odds;
      if (log_odds > 0) sets.suggested[(index * sets.classes) + c] ^= 1U;
      if (log_odds <= highest[index]) continue;
      highest[index] = log_odds;
      most_doubtful[index] = c;
    }
  }
  for (size_t index = 0; index < highest.size(); ++index) {
    if (highest[index] <= 0) sets.suggested[(index * sets.classes) + most_doubtful[index]] ^= 1U;
  }
  return highest;
}

}  // namespace

Ranking rank_label_sets(const Evidence& evidence, const RankingRequest& request) {
  require_loss_score(request);
  if (!evidence.rows.has_columns(evidence.table(), {"labels", "probabilities"})) {
    Ranking by_loss = rank_by_loss(evidence, request);
    if (request.score != "loss") by_loss.missing_signal = "classification";
    return by_loss;
  }
  const auto sets = std::make_shared<LabelSets>(read_label_sets(evidence));
  warn_if_too_few_rows(std::ranges::max(sets->rows));
  const std::vector<double> log_odds = judge_each_class(*sets);
  Ranking ranking{.shown_score_meaning = "log-odds that a label is wrong"};
  for (const int64_t index : evidence.candidates)
    ranking.suspects.push_back({.index = index, .score = log_odds[index]});
  flag_by_log_odds(ranking);
  if (request.score == "loss") score_by_loss(ranking, evidence);
  if (!evidence.rows.has_columns(evidence.table(), {"loss"})) ranking.trail.clear();
  const auto speller = [sets, &labelling = evidence.labelling](std::vector<uint8_t> LabelSets::* which) {
    return [sets, which, &labelling](const Suspect& suspect) {
      return spell_label_set(labelling,
                             [&](int64_t c) { return ((*sets).*which)[(suspect.index * sets->classes) + c] != 0; });
    };
  };
  ranking.label = speller(&LabelSets::given);
  ranking.suggestion = speller(&LabelSets::suggested);
  return ranking;
}

}  // namespace sluice
