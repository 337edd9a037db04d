#include "tasks/classification/verdicts.hpp"

#include <numeric>

namespace sluice {
namespace {

double chance_at(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

/// A model's own mistakes thin out as its disagreement gets firmer. Labels beyond a gap are therefore wrong.
double errors_beyond_a_gap(const std::vector<Shares>& opinions, const LabelNoise& noise) {
  constexpr float gap = 0.5F;
  std::vector<float> leads;
  for (const Shares& opinion : opinions) {
    if (is_judged(opinion)) leads.push_back(lead_of_rival(noise.calibrated(opinion)));
  }
  const auto above = [&](float least) {
    return std::ranges::count_if(leads, [&](float lead) { return lead > least; });
  };
  int64_t most = 0;
  for (const float edge : {0.1F, 0.3F, 0.5F}) most = std::max(most, above(edge) - (above(edge - gap) - above(edge)));
  return static_cast<double>(most);
}

double errors_by_rate(const Opinions& opinions, int64_t classes) {
  constexpr double surest_part = 0.3;
  constexpr double most_of_disagreements = 0.7;  // the model makes mistakes too
  constexpr double most_understatement = 10;
  const std::vector<const Shares*> surest = surest_of_each_class(opinions.shares, classes, surest_part);
  const auto wrong = std::ranges::count_if(surest, [](const Shares* shares) { return disagrees(*shares); });
  const double among_surest = static_cast<double>(wrong) / static_cast<double>(surest.size());
  double rate = opinions.understatement * among_surest;
  if (const std::optional<ErrorRate>& twins = opinions.among_twins) {
    // Where classes overlap, twins differ without any mistake. People who err that often also err on some sure samples.
    const double plausible = most_understatement * (among_surest + (0.5 / static_cast<double>(surest.size())));
    if (twins->estimate - (twins->doubt / 2) > among_surest)
      rate = std::max(rate, std::min(twins->estimate, plausible));
    rate = std::min(rate, twins->estimate + twins->doubt);
  }
  return std::min(rate * static_cast<double>(std::ranges::count_if(opinions.shares, is_judged)),
                  most_of_disagreements * static_cast<double>(std::ranges::count_if(opinions.shares, disagrees)));
}

/// Raises all odds by one factor until that many errors are expected. The order stays.
void expect_at_least(double errors, std::vector<LabelNoise::Verdict>& verdicts) {
  const auto falls_short = [&](double shift) {
    double expected = 0;
    for (const auto& [log_odds, suggested] : verdicts)
      expected += std::isnan(log_odds) ? 0 : chance_at(log_odds + shift);
    return expected < errors;
  };
  double shift = 0;
  for (int power = 2; power >= -8; --power) {
    if (const double step = std::exp2(power); falls_short(shift + step)) shift += step;
  }
  for (LabelNoise::Verdict& verdict : verdicts) verdict.log_odds += shift;
}

}  // namespace

double understatement_after(double memorized) { return 4 * memorized; }

Verdicts judge_labels(const Opinions& opinions, int64_t classes) {
  constexpr double least_agreement = 0.25;
  Verdicts verdicts{.samples = std::vector<LabelNoise::Verdict>(opinions.shares.size(), {NAN, -1})};
  if (std::ranges::none_of(opinions.shares, is_judged)) return verdicts;
  const LabelNoise noise(opinions.shares, classes);
  verdicts.model_has_learnt = noise.agreement() >= least_agreement;
  for (size_t i = 0; i < opinions.shares.size(); ++i) {
    if (is_judged(opinions.shares[i])) verdicts.samples[i] = noise.judge(opinions.shares[i]);
  }
  expect_at_least(std::max(errors_beyond_a_gap(opinions.shares, noise), errors_by_rate(opinions, classes)),
                  verdicts.samples);
  return verdicts;
}

size_t best_cut(const std::vector<double>& chances) {
  constexpr double least_chance = 0.25;  // so that clean data gets no flags, rather than the least bad ones
  const double errors = std::accumulate(chances.begin(), chances.end(), 0.0);
  double found = 0;
  size_t flagged = 0;
  // One more flag raises the expected F1 exactly while its chance is above half of that F1.
  while (flagged < chances.size() &&
         chances[flagged] > std::max(least_chance, found / (static_cast<double>(flagged) + errors)))
    found += chances[flagged++];
  return flagged;
}

void flag_by_log_odds(Ranking& ranking, const Grounds& grounds) {
  constexpr int least_epochs = 3;
  ranking.sort_by_score();
  std::vector<double> chances;
  for (const Suspect& suspect : ranking.suspects) {
    if (!std::isnan(suspect.score)) chances.push_back(chance_at(suspect.score));
  }
  const size_t flagged = best_cut(chances);
  const bool is_short = grounds.most_rows < least_epochs && !grounds.has_embeddings;
  const std::string shortness = text("no sample has been recorded ", least_epochs, " times yet");
  if (chances.empty()) {
    ranking.no_verdict = "no sample has been recorded with its present label; train for longer";
  } else if (!grounds.model_has_learnt) {
    ranking.no_verdict =
        "the model tells the classes apart hardly better than chance; train for longer, or start from a pretrained "
        "model";
  } else if (is_short && flagged == 0) {
    ranking.no_verdict = shortness + "; train for longer";
  } else {
    if (is_short) warn(shortness, ", so the ranking and its flags are unreliable; train for longer");
    for (Suspect& suspect : std::span(ranking.suspects).first(flagged)) suspect.flagged = true;
  }
}

}  // namespace sluice
