#include "tasks/classification/suspects.hpp"

#include <memory>

#include "tasks/classification/label_noise.hpp"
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

Ranking rank_by_noise(const Evidence& evidence, const std::vector<ClassHistory>& histories) {
  warn_if_too_few_rows(std::ranges::max(histories, {}, &ClassHistory::rows).rows());
  const LabelNoise noise(histories, evidence.labelling.class_count());
  Ranking ranking;
  ranking.suspects.reserve(evidence.candidates.size());
  for (const int64_t index : evidence.candidates) {
    const ClassHistory& history = histories[index];
    const auto [log_odds, suggested] = history.empty() ? LabelNoise::Verdict{NAN, -1} : noise.judge(history);
    ranking.suspects.push_back({.index = index, .label = history.label(), .suggested = suggested, .score = log_odds});
  }
  flag_by_log_odds(ranking);
  return ranking;
}

}  // namespace

std::vector<std::string> class_score_names() {
  std::vector<std::string> names(class_scores.size());
  std::ranges::transform(class_scores, names.begin(), &Score::name);
  return names;
}

Ranking rank_labels(const Evidence& evidence, const RankingRequest& request) {
  const auto histories = std::make_shared<const std::vector<ClassHistory>>(read_class_histories(evidence));
  if (histories->empty()) {
    Ranking by_loss = rank_by_loss(evidence, {});
    if (request.score != "loss") by_loss.missing_signal = "classification";
    return by_loss;
  }
  Ranking ranking = rank_by_noise(evidence, *histories);
  ranking.show_classes(evidence.labelling);
  ranking.trail = "confidence";
  ranking.shown_score_meaning = "log-odds that the label is wrong";
  for (const Score& score : class_scores) {
    const auto value = [histories, score](const Suspect& suspect) { return ((*histories)[suspect.index].*score.of)(); };
    ranking.columns.emplace_back(score.name, value);
    if (request.score != score.name) continue;
    for (Suspect& suspect : ranking.suspects) suspect.score = score.direction * value(suspect);
  }
  if (request.score == "loss") score_by_loss(ranking, evidence);
  if (!request.score.empty()) ranking.sort_by_score();
  return ranking;
}

}  // namespace sluice
