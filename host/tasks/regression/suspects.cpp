#include "tasks/regression/suspects.hpp"

#include <map>
#include <unordered_map>

#include "tasks/loss_ranking.hpp"
#include "tasks/quantile.hpp"

namespace sluice {
namespace {

struct Values {
  float label = NAN;
  float prediction = NAN;
};

/// Calls `visit(index, epoch, values)` for each row of the signal `regression` that has its sample's present label.
void scan_values(const Evidence& evidence, const auto& visit) {
  static const std::vector<std::string> columns{"index", "label", "prediction"};
  if (!evidence.rows.has_columns(evidence.table(), columns)) return;
  evidence.rows.scan(evidence.table(), columns, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* epoch = rows.at("epoch").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const Column& label = rows.at("label");
    const Column& prediction = rows.at("prediction");
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (std::isnan(label.number(i)) || !evidence.is_current(index[i], step[i])) continue;
      visit(index[i], epoch[i], Values{static_cast<float>(label.number(i)), static_cast<float>(prediction.number(i))});
    }
  });
}

/// By position in the dataset.
std::vector<Values> latest_values(const Evidence& evidence) {
  std::vector<Values> found(evidence.count);
  scan_values(evidence, [&](int64_t index, int64_t /*epoch*/, Values values) { found.at(index) = values; });
  return found;
}

/// A geometric mean, which a few huge errors do not move.
class TypicalError {
 public:
  void add(Values values) {
    const double error = std::abs(values.label - values.prediction);
    if (!std::isnormal(error)) return;
    logarithms_ += std::log(error);
    ++count_;
  }
  double get() const { return count_ > 0 ? std::exp(logarithms_ / count_) : 0; }

 private:
  double logarithms_ = 0;
  double count_ = 0;
};

/// A model that learns a wrong label by heart ends by predicting it. So each flagged sample gets its values from the
/// last epoch in which it still stood fully clear of the usual error.
void go_back_before_memorizing(const Evidence& evidence, const Ranking& ranking, std::vector<Values>& chosen) {
  constexpr double clearance = 3;
  constexpr double least_part_of_peak = 0.95;
  std::unordered_map<int64_t, double> peaks;  // of the flagged ones
  for (const Suspect& suspect : ranking.suspects) {
    if (suspect.flagged) peaks[suspect.index] = 0;
  }
  std::map<int64_t, TypicalError> usual;
  scan_values(evidence, [&](int64_t index, int64_t epoch, Values values) {
    if (!peaks.contains(index)) usual[epoch].add(values);
  });
  scan_values(evidence, [&](int64_t index, int64_t epoch, Values values) {
    const auto peak = peaks.find(index);
    if (peak == peaks.end() || epoch == 0) return;  // which also holds what the model said before it knew anything
    const double gap = std::abs(values.label - values.prediction) - (clearance * usual[epoch].get());
    peak->second = std::max(peak->second, gap);
    if (gap > least_part_of_peak * peak->second) chosen.at(index) = values;
  });
}

/// As after one label so extreme that the model attends to nothing else.
bool is_worse_than_a_constant(const std::vector<Values>& all) {
  std::vector<float> labels;
  std::vector<float> errors;
  for (const auto& [label, prediction] : all) {
    if (!std::isfinite(label - prediction)) continue;
    labels.push_back(label);
    errors.push_back(std::abs(label - prediction));
  }
  if (labels.empty()) return false;
  const float spread = quantile_of(labels, 0.95) - quantile_of(labels, 0.05);
  return spread > 0 && quantile_of(errors, 0.5) > spread;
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

void allow_for_spread(Ranking& ranking, const std::vector<Values>& latest) {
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
  std::vector<Values> values = latest_values(evidence);
  if (element_count(evidence.labelling.target.shape) == 1) {
    allow_for_spread(ranking, values);
    if (is_worse_than_a_constant(values)) {
      ranking.no_verdict =
          "the model's usual error exceeds the labels' whole spread; correct any extreme labels, which come first in "
          "this ranking, or train for longer";
      for (Suspect& suspect : ranking.suspects) suspect.flagged = false;
    }
  }
  if (evidence.is_trained_on()) go_back_before_memorizing(evidence, ranking, values);
  if (std::ranges::none_of(values, [](Values each) { return std::abs(each.label - std::round(each.label)) > 0; })) {
    for (Values& each : values) each.prediction = std::round(each.prediction) + 0.0F;  // never -0
  }
  if (request.score == "loss") score_by_loss(ranking, evidence);
  const auto shared = std::make_shared<const std::vector<Values>>(std::move(values));
  ranking.label = [shared](const Suspect& suspect) { return (*shared)[suspect.index].label; };
  ranking.suggestion = [shared](const Suspect& suspect) { return (*shared)[suspect.index].prediction; };
  return ranking;
}

}  // namespace sluice
