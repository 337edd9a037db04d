#include "tasks/noise/flags.hpp"

#include <numeric>

namespace sluice {

double shift_for(const std::vector<double>& log_odds, double share) {
  constexpr size_t enough = 100'000;
  const size_t stride = 1 + (log_odds.size() / enough);
  double shift = -1024;
  for (int power = 10; power >= -10; --power) {
    const double tried = shift + std::exp2(power);
    double excess = 0;
    for (size_t i = 0; i < log_odds.size(); i += stride) excess += probability_at(log_odds[i] + tried) - share;
    if (excess < 0) shift = tried;
  }
  return shift;
}

size_t best_cut(const std::vector<double>& probabilities) {
  constexpr double least_probability = 0.25;  // so that clean data gets no flags, rather than the least bad ones
  const double errors = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  double found = 0;
  size_t flagged = 0;
  // One more flag raises the expected F1 exactly while its probability is above half of that F1.
  while (flagged < probabilities.size() &&
         probabilities[flagged] > std::max(least_probability, found / (static_cast<double>(flagged) + errors)))
    found += probabilities[flagged++];
  return flagged;
}

double least_accepted(std::vector<double> log_odds, double wrong_share) {
  constexpr double least_share = 0.008;
  constexpr double false_alarms = 0.02;  // the share of right labels that may look as wrong as any
  std::erase_if(log_odds, [](double each) { return std::isnan(each); });
  const double share = std::max(least_share, wrong_share - false_alarms);
  const auto count = std::max<int64_t>(1, static_cast<int64_t>(share * static_cast<double>(log_odds.size())));
  if (count >= std::ssize(log_odds)) return 0;
  std::ranges::nth_element(log_odds, log_odds.begin() + count, std::greater());
  return std::max(0.0, log_odds[count]);
}

void flag_by_log_odds(Ranking& ranking, const Grounds& grounds) {
  ranking.sort_by_score();
  ranking.shown_score = &Suspect::score;
  ranking.shown_score_meaning = "log-odds that the label is wrong";
  std::vector<double> probabilities;
  for (Suspect& suspect : ranking.suspects) {
    if (std::isnan(suspect.probability)) suspect.probability = static_cast<float>(probability_at(suspect.score));
    if (!std::isnan(suspect.probability)) probabilities.push_back(suspect.probability);
  }
  std::ranges::sort(probabilities, std::greater());
  const size_t flagged = best_cut(probabilities);
  if (probabilities.empty()) {
    ranking.no_verdict = "no sample has been recorded with its present label; train for longer";
  } else if (!grounds.is_informative) {
    ranking.no_verdict =
        "the labels are predicted hardly better than by chance; check that they belong to these samples, or try a "
        "model that makes more of them, such as a pretrained one";
  } else if (grounds.is_brief && flagged == 0) {
    ranking.no_verdict = text("no sample has been recorded ", least_rows_of_history, " times yet; train for longer");
  } else if (3 * flagged > 2 * probabilities.size()) {
    ranking.no_verdict =
        "most labels would be flagged, so either the labels do not belong to these samples or the model cannot judge "
        "them; look at a few samples, or try another model";
  }
  for (Suspect& suspect : ranking.suspects) {
    if (!ranking.no_verdict.empty()) suspect.probability = NAN;
    suspect.flagged = flagged > 0 && suspect.probability >= probabilities[flagged - 1];
  }
}

}  // namespace sluice
