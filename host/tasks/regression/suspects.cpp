#include "tasks/regression/suspects.hpp"

#include "tasks/loss_ranking.hpp"

namespace sluice {
namespace {

struct LatestValues {
  float label = NAN;
  float prediction = NAN;
};

/// What the signal `regression` last recorded, by position in the dataset.
std::vector<LatestValues> read_latest_values(const Evidence& evidence) {
  static const std::vector<std::string> columns{"index", "label", "prediction"};
  std::vector<LatestValues> latest(evidence.count);
  if (!evidence.rows.has_columns(evidence.table(), columns)) return latest;
  evidence.rows.scan(evidence.table(), columns, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const Column& label = rows.at("label");
    const Column& prediction = rows.at("prediction");
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (std::isnan(label.number(i)) || !evidence.is_current(index[i], step[i])) continue;
      latest.at(index[i]) = {static_cast<float>(label.number(i)), static_cast<float>(prediction.number(i))};
    }
  });
  return latest;
}

/// Turns losses into deviations above those of the samples with the nearest predictions. They must be in that order.
void compare_with_like_predictions(std::vector<Suspect>& suspects) {
  const int64_t count = std::ssize(suspects);
  const int64_t window = std::min(count, std::max<int64_t>(200, std::llround(2 * std::sqrt(count))));
  const int64_t stride = std::max<int64_t>(1, window / 8);
  const std::vector<Suspect> losses = suspects;
  for (int64_t first = 0; first < count; first += stride) {
    const int64_t start = std::clamp<int64_t>(first - ((window - stride) / 2), 0, count - window);
    const UsualLoss usual{std::span(losses).subspan(start, window)};
    for (int64_t i = first; i < std::min(first + stride, count); ++i) suspects[i].score = usual.excess(losses[i].score);
  }
}

void allow_for_spread(Ranking& ranking, const std::vector<LatestValues>& latest) {
  std::vector<Suspect> predicted;
  std::vector<Suspect> others;
  for (const Suspect& suspect : ranking.suspects)
    (std::isnan(latest[suspect.index].prediction) ? others : predicted).push_back(suspect);
  if (predicted.empty()) return;
  for (Suspect& suspect : others) suspect.score = ranking.shown_score(suspect);
  std::ranges::sort(predicted, {}, [&](const Suspect& s) { return std::pair(latest[s.index].prediction, s.index); });
  compare_with_like_predictions(predicted);

  ranking.suspects = std::move(predicted);
  ranking.suspects.insert(ranking.suspects.end(), others.begin(), others.end());
  for (Suspect& suspect : ranking.suspects) suspect.flagged = suspect.score > UsualLoss::flagged_from;
  ranking.sort_by_score();
  ranking.shown_score = &Suspect::score;
  ranking.shown_score_meaning = "deviations above the usual error at this prediction";
}

}  // namespace

Ranking rank_values(const Evidence& evidence, const RankingRequest& request) {
  Ranking ranking = rank_by_loss(evidence, request);
  const auto latest = std::make_shared<const std::vector<LatestValues>>(read_latest_values(evidence));
  if (element_count(evidence.labelling.target.shape) == 1) allow_for_spread(ranking, *latest);
  if (request.score == "loss") score_by_loss(ranking, evidence);
  ranking.label = [latest](const Suspect& suspect) { return (*latest)[suspect.index].label; };
  ranking.suggestion = [latest](const Suspect& suspect) { return (*latest)[suspect.index].prediction; };
  return ranking;
}

}  // namespace sluice
