#include "tasks/multi_label/suspects.hpp"

#include <memory>

#include "tasks/classification/memorization.hpp"
#include "tasks/classification/verdicts.hpp"
#include "tasks/loss_ranking.hpp"
#include "tasks/multi_label/label_sets.hpp"

namespace sluice {
namespace {

/// Row-major: samples, then classes.
struct LabelSets {
  int64_t classes;
  std::vector<uint8_t> given;
  std::vector<float> probability_sums;  ///< weighted
  std::vector<float> weights;           ///< of each sample
  std::vector<int32_t> rows;            ///< likewise
  std::vector<uint8_t> suggested;
};

struct SetRow {
  int64_t index;
  int64_t epoch;
  int64_t step;
  const uint8_t* labels;
  const float* probabilities;
};

void for_current_rows(const Evidence& evidence, const std::function<void(const SetRow&)>& visit) {
  const int64_t classes = evidence.labelling.class_count();
  evidence.rows.scan(evidence.table(), {"index", "labels", "probabilities"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* epoch = rows.at("epoch").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const auto* labels = rows.at("labels").values<uint8_t>(classes);
    const auto* probabilities = rows.at("probabilities").values<float>(classes);
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (!std::isnan(probabilities[i * classes]) && evidence.is_current(index[i], step[i]))
        visit({index[i], epoch[i], step[i], labels + (i * classes), probabilities + (i * classes)});
    }
  });
}

Memorization read_set_memorization(const Evidence& evidence) {
  if (!evidence.is_trained_on()) return {};
  const int64_t classes = evidence.labelling.class_count();
  std::map<int64_t, Memorization::Tally> tallies;
  for_current_rows(evidence, [&](const SetRow& row) {
    float most_off = 0;
    for (int64_t c = 0; c < classes; ++c)
      most_off = std::max(most_off, std::abs(row.probabilities[c] - static_cast<float>(row.labels[c])));
    if (!evidence.discarded.contains(row.index)) tallies[row.epoch].add(row.step, (2 * most_off) - 1);
  });
  return Memorization(tallies);
}

LabelSets read_label_sets(const Evidence& evidence, const Memorization& memorization) {
  const int64_t classes = evidence.labelling.class_count();
  LabelSets sets{classes, std::vector<uint8_t>(evidence.count * classes), std::vector<float>(evidence.count * classes),
                 std::vector<float>(evidence.count), std::vector<int32_t>(evidence.count)};
  for_current_rows(evidence, [&](const SetRow& row) {
    const float weight = memorization.weight_of(row.epoch);
    ++sets.rows.at(row.index);
    sets.weights[row.index] += weight;
    std::copy_n(row.labels, classes, &sets.given[row.index * classes]);
    for (int64_t c = 0; c < classes; ++c)
      sets.probability_sums[(row.index * classes) + c] += weight * row.probabilities[c];
  });
  sets.suggested = sets.given;
  return sets;
}

/// As a choice between two: 1 if the class applies.
std::vector<Shares> shares_of_class(const LabelSets& sets, int64_t c) {
  std::vector<Shares> shares(sets.rows.size());
  for (size_t index = 0; index < shares.size(); ++index) {
    if (sets.rows[index] == 0) continue;
    const int32_t label = sets.given[(index * sets.classes) + c];
    const float applies = sets.probability_sums[(index * sets.classes) + c] / sets.weights[index];
    const float confidence = label == 1 ? applies : 1 - applies;
    shares[index] = {Share{label, confidence}, Share{1 - label, 1 - confidence}};
  }
  return shares;
}

/// Each sample gets the log-odds of its most doubtful class. The suggestion turns that class around, and every other
/// that is more likely wrong than right.
Ranking judge_each_class(LabelSets& sets, const Evidence& evidence, double understatement) {
  std::vector<double> highest(sets.rows.size(), NAN);
  std::vector<int64_t> most_doubtful(sets.rows.size());
  bool has_learnt_any = false;
  for (int64_t c = 0; c < sets.classes; ++c) {
    const Verdicts verdicts = judge_labels({shares_of_class(sets, c), understatement}, 2);
    has_learnt_any |= verdicts.model_has_learnt;
    for (size_t index = 0; index < highest.size(); ++index) {
      if (sets.rows[index] == 0) continue;
      const double log_odds = verdicts.samples[index].log_odds;
      if (log_odds > 0) sets.suggested[(index * sets.classes) + c] ^= 1U;
      if (log_odds <= highest[index]) continue;
      highest[index] = log_odds;
      most_doubtful[index] = c;
    }
  }
  for (size_t index = 0; index < highest.size(); ++index) {
    if (highest[index] <= 0) sets.suggested[(index * sets.classes) + most_doubtful[index]] ^= 1U;
  }
  Ranking ranking{.shown_score_meaning = "log-odds that a label is wrong"};
  for (const int64_t index : evidence.candidates) ranking.suspects.push_back({.index = index, .score = highest[index]});
  flag_by_log_odds(ranking, {.model_has_learnt = has_learnt_any, .most_rows = std::ranges::max(sets.rows)});
  return ranking;
}

}  // namespace

Ranking rank_label_sets(const Evidence& evidence, const RankingRequest& request) {
  require_loss_score(request);
  if (!evidence.rows.has_columns(evidence.table(), {"labels", "probabilities"})) {
    Ranking by_loss = rank_by_loss(evidence, request);
    if (request.score != "loss") by_loss.missing_signal = "classification";
    return by_loss;
  }
  const Memorization memorization = read_set_memorization(evidence);
  const auto sets = std::make_shared<LabelSets>(read_label_sets(evidence, memorization));
  Ranking ranking = judge_each_class(*sets, evidence, understatement_after(memorization.extent()));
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
